//! The platform's C convention, in both directions: the entries of exports, and calls of `extern "C"` functions.
//!
//! The IR passes only scalars, so a struct is cut into 8-byte words here. System V puts a large one on the
//! stack; the list of parameters is then reordered and padded so that the scalar rules put it there.

use super::calls::Target;
use super::functions::TypeList;
use super::places::{Location, Memory};
use super::{Context, Lowerer, vectorcall};
use crate::ir::types::{F32, F64, I32, I64};
use crate::ir::{Conv, Definition, Fault, Inline, Symbol, Type, Value, Values};
use crate::kernel::{Scalar, Scratch, Stored, Write};
use crate::lang::limits;
use crate::lang::typed::FunctionId;
use crate::lang::types::{Convention, Signature, Ty, Types};
use smallvec::{SmallVec, smallvec};

const INTEGER_REGISTERS: usize = 6;
const FLOAT_REGISTERS: usize = 8;
/// The most words of one aggregate that System V passes in registers.
const REGISTER_WORDS: usize = 2;
/// A parameter that only takes up a register, or a word of the stack.
pub(super) const PADDING: (Type, Option<usize>) = (I64, None);

/// How one value crosses.
#[derive(Clone)]
pub(super) enum Passing {
    /// Nothing for `void`, or one scalar or vector.
    Direct(Option<Type>),
    /// An aggregate's words, each an `i64` or an `f64`.
    Words(TypeList),
    /// A homogeneous struct's scalars, each in a vector register.
    Members(TypeList),
    /// The address of an aggregate.
    Address,
    /// The address of a copy of a vector.
    Copy,
}

impl Passing {
    pub(super) fn types(&self) -> TypeList {
        match self {
            Self::Direct(ty) => ty.iter().copied().collect(),
            Self::Words(pieces) | Self::Members(pieces) => pieces.clone(),
            Self::Address | Self::Copy => smallvec![I64],
        }
    }
}

pub(super) struct Plan {
    pub(super) conv: Conv,
    pub(super) result: Passing,
    pub(super) args: Vec<Passing>,
    /// The IR's parameters. Each has its position among the pieces of the arguments, unless it is padding.
    pub(super) params: Vec<(Type, Option<usize>)>,
}

impl Plan {
    fn new(types: &Types, signature: &Signature, windows: bool) -> Self {
        let result = match classify(types, signature.result, windows) {
            Passing::Words(words) if words.len() > REGISTER_WORDS => Passing::Address,
            result => result,
        };
        let hidden = matches!(result, Passing::Address).then_some((Ty::uniform(Scalar::U64), Passing::Address));
        let passed: Vec<_> =
            hidden.into_iter().chain(signature.params.iter().map(|&ty| (ty, classify(types, ty, windows)))).collect();
        let params = if windows || !passed.iter().any(|(_, passing)| matches!(passing, Passing::Words(_))) {
            passed.iter().flat_map(|(_, passing)| passing.types()).zip((0..).map(Some)).collect()
        } else {
            system_v_order(types, &passed)
        };
        let args = passed[passed.len() - signature.params.len()..].iter().map(|(_, passing)| passing.clone()).collect();
        Self { conv: Conv::C, result, args, params }
    }

    fn param_types(&self) -> TypeList {
        self.params.iter().map(|&(ty, _)| ty).collect()
    }
}

/// What carries a scalar that is narrower than a register. A `float16` travels in a vector register.
fn carrier(ty: Ty) -> Option<Type> {
    let scalar = Some(ty.representation()).filter(|scalar| scalar.bytes() < 4 && !ty.is_varying())?;
    Some(if scalar == Scalar::F16 { F32 } else { I32 })
}

pub(super) fn classify(types: &Types, ty: Ty, windows: bool) -> Passing {
    let size = types.size(ty);
    match size {
        _ if !ty.is_aggregate() => {
            Passing::Direct((!ty.is_void()).then(|| carrier(ty).unwrap_or(types.register_type(ty))))
        }
        _ if types.has_varying_part(ty) || size > limits::C_ARGUMENT_BYTES => Passing::Address,
        1 | 2 | 4 | 8 if windows => Passing::Words(smallvec![I64]),
        _ if windows => Passing::Address,
        ..=16 if !types.has_soa_member(ty) => {
            // A last word that is only padding takes no register.
            let mut words = TypeList::new();
            types.each_scalar(ty, 0, &mut |part| {
                words.resize(part.offset as usize / 8 + 1, F64);
                if !part.ty.representation().is_float() {
                    words[part.offset as usize / 8] = I64;
                }
            });
            Passing::Words(words)
        }
        _ => Passing::Words(smallvec![I64; size.div_ceil(8) as usize]),
    }
}

/// Integer registers, then vector registers, then the stack. An aggregate is wholly in registers or wholly not.
fn system_v_order(types: &Types, passed: &[(Ty, Passing)]) -> Vec<(Type, Option<usize>)> {
    let (mut integers, mut floats, mut stack, mut position) = (Vec::new(), Vec::new(), Vec::new(), 0);
    let is_integer = |ty: Type| ty.is_int();
    for (ty, passing) in passed {
        let pieces = passing.types();
        let wanted = pieces.iter().filter(|&&piece| is_integer(piece)).count();
        let fits =
            integers.len() + wanted <= INTEGER_REGISTERS && floats.len() + pieces.len() - wanted <= FLOAT_REGISTERS;
        let (in_registers, is_words) = (fits && pieces.len() <= REGISTER_WORDS, matches!(passing, Passing::Words(_)));
        let stack_align = if !in_registers && is_words { (types.align(*ty) as usize / 8).max(1) } else { 1 };
        stack.resize(stack.len().next_multiple_of(stack_align), PADDING);
        for piece in pieces {
            match in_registers {
                true if is_integer(piece) => integers.push((piece, Some(position))),
                true => floats.push((piece, Some(position))),
                false => stack.push((if is_words { I64 } else { piece }, Some(position))),
            }
            position += 1;
        }
        stack.resize(stack.len().next_multiple_of(stack_align), PADDING);
    }
    if !stack.is_empty() {
        integers.resize(INTEGER_REGISTERS, PADDING);
    }
    [integers, floats, stack].concat()
}

impl Context<'_> {
    fn plan(&self, signature: &Signature, is_vectorcall: bool) -> Result<Plan, &'static str> {
        if is_vectorcall {
            return vectorcall::plan(&self.program.types, signature, self.options.vector_bytes);
        }
        Ok(Plan::new(&self.program.types, signature, self.options.windows))
    }

    /// The function that C calls, which calls the body with all lanes on.
    pub(super) fn c_entry(&mut self, id: FunctionId, scratch: &mut Scratch) -> Result<Definition, Fault> {
        let (function, types) = (&self.program.functions[id], &self.program.types);
        let signature = &types[function.signature];
        let plan = self
            .plan(signature, self.has_vectorcall_entry(function))
            .map_err(|message| Fault { loc: function.span.loc(), message: message.into() })?;
        let body = self.function_symbol(id);
        let (params, results) = (plan.param_types(), plan.result.types());
        let func = self.build(function, (plan.conv, &params, &results), scratch, |lowerer, params| {
            lowerer.enter_from_c(body, signature, &plan, params)
        })?;
        Ok(Definition::Function(func, Inline::ByCost))
    }
}

impl Lowerer<'_, '_, '_> {
    /// Calls `body` with the arguments that C has passed in `params`, and gives the pieces of its result.
    fn enter_from_c(&mut self, body: Symbol, signature: &Signature, plan: &Plan, params: &[Value]) -> Values {
        self.check_c_arguments(signature);
        let mut ordered: SmallVec<[_; 8]> =
            plan.params.iter().zip(params).filter_map(|(&(_, at), &param)| Some((at?, param))).collect();
        ordered.sort_unstable();
        let mut pieces = ordered.into_iter().map(|(_, param)| param);
        let result = match plan.result {
            Passing::Direct(_) => None,
            Passing::Words(_) | Passing::Members(_) => Some(self.temporary(signature.result).address),
            Passing::Address | Passing::Copy => pieces.next(),
        };
        let mut args: Values = result.into_iter().collect();
        for (&ty, passing) in signature.params.iter().zip(&plan.args) {
            args.extend(self.receive(ty, passing, &mut pieces, None));
        }
        args.extend((signature.convention == Convention::Masked).then(|| self.kernel.mask()));
        if plan.args.iter().chain([&plan.result]).all(|passing| matches!(passing, Passing::Direct(_))) {
            self.promise_distinct(signature, &args);
        }
        let results = self.kernel.call(body, Conv::Lanes, &self.types.result_types(signature), &args);
        let result = result.or(results.first().copied());
        result.map_or_else(Values::new, |value| self.send(signature.result, &plan.result, value))
    }

    fn check_c_arguments(&mut self, signature: &Signature) {
        if signature.params.iter().any(|&ty| self.types.size(ty) > limits::C_ARGUMENT_BYTES) {
            let message = format!(
                "a struct of more than {} bytes cannot be passed to or from C by value; pass a pointer",
                limits::C_ARGUMENT_BYTES
            );
            self.kernel.refuse(self.kernel.loc(), &message);
        }
    }

    /// The pieces of a scalar, or of the aggregate at an address.
    fn send(&mut self, ty: Ty, passing: &Passing, value: Value) -> Values {
        match passing {
            Passing::Direct(Some(carried)) if carrier(ty).is_some() => {
                let bits = if ty.representation() == Scalar::F16 { Scalar::U16 } else { ty.representation() };
                let extended = self.kernel.convert(bits, Scalar::I32, value);
                smallvec![self.kernel.reinterpret(*carried, extended)]
            }
            Passing::Direct(_) | Passing::Address => smallvec![value],
            Passing::Members(_) => self.load(Location::Memory(Memory::at(value, ty))),
            Passing::Copy => {
                let copy = self.temporary(ty);
                self.store(Location::Memory(copy), &[value], Write::Initialize);
                smallvec![copy.address]
            }
            Passing::Words(words) => {
                let word = |(position, &word): (u64, &Type)| {
                    let address = self.kernel.offset(value, 8 * position);
                    let bits = self.kernel.load(Scalar::U64, Stored::Uniform, address);
                    self.kernel.reinterpret(word, bits)
                };
                (0..).zip(words).map(word).collect()
            }
        }
    }

    /// A scalar from its piece, or the address of an aggregate that is put together at `destination` or in a new slot.
    fn receive(
        &mut self,
        ty: Ty,
        passing: &Passing,
        pieces: &mut impl Iterator<Item = Value>,
        destination: Option<Value>,
    ) -> Option<Value> {
        match passing {
            Passing::Direct(_) if carrier(ty).is_some() => {
                let extended = self.kernel.reinterpret(I32, pieces.next()?);
                Some(self.kernel.convert(
                    Scalar::I32,
                    if ty.representation().bytes() == 1 { Scalar::U8 } else { Scalar::U16 },
                    extended,
                ))
            }
            Passing::Direct(_) | Passing::Address => pieces.next(),
            Passing::Members(members) => {
                let start = destination.unwrap_or_else(|| self.temporary(ty).address);
                let members: Values = pieces.take(members.len()).collect();
                self.store(Location::Memory(Memory::at(start, ty)), &members, Write::Initialize);
                Some(start)
            }
            Passing::Copy => self.load(Location::Memory(Memory::at(pieces.next()?, ty))).pop(),
            Passing::Words(words) => {
                let start = destination.unwrap_or_else(|| self.temporary(ty).address);
                for (position, piece) in (0..words.len() as u64).zip(pieces) {
                    let (address, bits) =
                        (self.kernel.offset(start, 8 * position), self.kernel.reinterpret(I64, piece));
                    self.kernel.store(Scalar::U64, Stored::Uniform, address, bits, Write::Initialize);
                }
                Some(start)
            }
        }
    }

    /// `args` are as an ISPC function would take them, with no mask.
    pub(super) fn call_by_c_convention(&mut self, target: Target, signature: &Signature, args: &[Value]) -> Values {
        self.check_c_arguments(signature);
        let plan = self.cx.plan(signature, signature.convention == Convention::Vectorcall).unwrap_or_else(|message| {
            self.kernel.refuse(self.kernel.loc(), message);
            Plan::new(self.types, signature, true)
        });
        let (result, args) = args.split_at(usize::from(signature.result.is_aggregate()));
        let mut pieces: Values = result.iter().copied().filter(|_| matches!(plan.result, Passing::Address)).collect();
        for ((&ty, passing), &arg) in signature.params.iter().zip(&plan.args).zip(args) {
            pieces.extend(self.send(ty, passing, arg));
        }
        let operand = |&(ty, position): &(Type, Option<usize>)| match position {
            Some(position) => self.kernel.reinterpret(ty, pieces[position]),
            None => self.kernel.constant(ty, 0),
        };
        let operands: Values = plan.params.iter().map(operand).collect();
        let mut results = self.emit_call(target, plan.conv, &plan.result.types(), &operands).into_iter();
        let value = self.receive(signature.result, &plan.result, &mut results, result.first().copied());
        value.filter(|_| result.is_empty()).into_iter().collect()
    }
}
