//! Builds one Cranelift function again: its blocks, its values, its branches and its calls.

use super::natural::UNSUPPORTED;
use super::{Built, Importer};
use crate::ir::types::{I32, I64};
use crate::ir::verify::{self, Form};
use crate::ir::{
    Align, Block, Builder, Conv, Fault, Func, Inst, Mem, Op, SourceLoc, StackSlot, Symbol, Type, TypeExt, Value, Values,
};
use cranelift_codegen::ir::entities::AnyEntity;
use cranelift_codegen::ir::{
    AbiParam, ArgumentExtension, ArgumentPurpose, BlockCall, ExternalName, FuncRef, Function, InstructionData as Data,
    Opcode, Signature,
};
use cranelift_codegen::isa::CallConv;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

const MOST_SLOT_BYTES: u32 = 1 << 28;

/// An instruction's operands, for the caller to name.
pub(super) fn named<const N: usize>(args: &[Value]) -> Built<[Value; N]> {
    args.try_into().map_err(|_| format!("needs {N} operands"))
}

/// The blocks that the entry reaches, each after one that leads to it, and so after its dominators.
fn reachable(clif: &Function, entry: Block) -> Vec<Block> {
    let (mut order, mut seen, mut next) = (vec![entry], SecondaryMap::<Block, bool>::new(), 0);
    seen[entry] = true;
    while let Some(&block) = order.get(next) {
        let dfg = &clif.dfg;
        let branch = clif.layout.last_inst(block).map(|inst| &dfg.insts[inst]);
        for call in branch.map_or(&[][..], |data| data.branch_destination(&dfg.jump_tables, &dfg.exception_tables)) {
            let target = call.block(&dfg.value_lists);
            if clif.layout.is_block_inserted(target) && !std::mem::replace(&mut seen[target], true) {
                order.push(target);
            }
        }
        next += 1;
    }
    order
}

fn check_signature(signature: &Signature) -> Built<()> {
    match signature.params.iter().find(|param| matches!(param.purpose, ArgumentPurpose::StructArgument(_))) {
        Some(param) => Err(format!("has the parameter `{param}`, which is not supported: pass the struct's address")),
        None => Ok(()),
    }
}

pub(super) fn rebuild(
    importer: &mut Importer,
    symbol: Symbol,
    clif: &Function,
    place: &dyn Fn(AnyEntity) -> SourceLoc,
) -> Result<Func, Fault> {
    let at = |entity: AnyEntity| move |message: String| Fault { loc: place(entity), message };
    let entry = clif.layout.entry_block().ok_or_else(|| at(AnyEntity::Function)("the function has no block".into()))?;
    check_signature(&clif.signature).map_err(|problem| at(AnyEntity::Function)(format!("the function {problem}")))?;
    let [params, results] = [&clif.signature.params, &clif.signature.returns]
        .map(|list| list.iter().map(|param| param.value_type).collect::<Vec<_>>());
    let mut func = Func::new(importer.convention(&clif.signature), &params, &results);
    let order = reachable(clif, entry);

    // A tail call of the function itself becomes a jump to its first block, and no edge may lead to an entry.
    let mut last_insts = order.iter().filter_map(|&block| clif.layout.last_inst(block));
    let new_entry =
        last_insts.any(|inst| clif.dfg.insts[inst].opcode() == Opcode::ReturnCall).then(|| func.add_block());

    let (mut blocks, mut values) = (FxHashMap::from_iter(order.iter().map(|&old| (old, old))), FxHashMap::default());
    for old in clif.layout.blocks() {
        let Some(new) = blocks.get_mut(&old) else { continue };
        *new = func.add_block();
        if clif.layout.is_cold(old) && old != entry {
            func.set_cold(*new);
        }
        for &param in clif.dfg.block_params(old) {
            let ty = clif.dfg.value_type(param);
            verify::check_type(ty).map_err(|problem| at(old.into())(format!("{param} {problem}")))?;
            values.insert(param, func.add_param(*new, ty));
        }
    }
    let first = blocks[&entry];
    if let Some(new_entry) = new_entry {
        let args: Values = params.iter().map(|&ty| func.add_param(new_entry, ty)).collect();
        func.at_end(new_entry).jump(first, &args);
    }
    let (b, (slots, masks)) = (func.at_end(first), Default::default());
    let mut reader = Reader { clif, importer, symbol, b, first, block: first, blocks, values, slots, masks };
    for old in order {
        reader.go_to(reader.blocks[&old]);
        for inst in clif.layout.block_insts(old) {
            reader.b.loc = place(inst.into());
            let named = |problem| format!("`{}` {problem}", clif.dfg.insts[inst].opcode());
            let results = reader.inst(inst).map_err(named).map_err(at(inst.into()))?;
            reader.values.extend(clif.dfg.inst_results(inst).iter().copied().zip(results));
        }
    }
    Ok(func)
}

pub(super) struct Reader<'a> {
    pub(super) clif: &'a Function,
    pub(super) importer: &'a mut Importer,
    /// The function's own.
    symbol: Symbol,
    pub(super) b: Builder<'a>,
    /// What Cranelift's entry block has become, and the block that is being built.
    first: Block,
    block: Block,
    blocks: FxHashMap<Block, Block>,
    values: FxHashMap<Value, Value>,
    slots: FxHashMap<StackSlot, StackSlot>,
    /// For a vector whose lanes are known to be 0 or -1, the mask that says which.
    pub(super) masks: FxHashMap<Value, Value>,
}

impl Reader<'_> {
    pub(super) fn go_to(&mut self, block: Block) {
        self.block = block;
        self.b.go_to_end(block);
    }

    /// A block that follows the current one.
    pub(super) fn new_block(&mut self) -> Block {
        self.b.func.add_block_like(self.block)
    }

    fn value(&self, old: Value) -> Built {
        let resolved = self.clif.dfg.value_is_valid(old).then(|| self.clif.dfg.resolve_aliases(old));
        let found = resolved.and_then(|old| self.values.get(&old));
        found.copied().ok_or_else(|| format!("uses {old}, whose definition does not dominate it"))
    }

    pub(super) fn edge(&self, call: BlockCall) -> Built<(Block, Values)> {
        let pool = &self.clif.dfg.value_lists;
        let target = self.blocks.get(&call.block(pool)).ok_or("leads to a block that is not defined")?;
        let args = call.args(pool).map(|arg| self.value(arg.as_value().ok_or("has an argument that is no value")?));
        Ok((*target, args.collect::<Built<_>>()?))
    }

    /// Builds an operation once its types are known to be right.
    pub(super) fn build(&mut self, mut op: Op, results: &[Type], args: &[Value]) -> Built<Values> {
        let types: Vec<Type> = args.iter().map(|&arg| self.b.ty(arg)).collect();
        verify::check_operation(self.b.func, op, results, &types, Form::Wide)?;
        let mut args = Values::from_slice(args);
        if let (Some(at), Some(mem)) = (op.address_operand(), op.mem_mut())
            && Mem::near(mem.offset.into()).is_none()
        {
            args[at] = self.b.with_constant(Op::Add, args[at], i64::from(std::mem::take(&mut mem.offset)) as u64);
        }
        let constant = args.first().and_then(|&arg| self.b.func.constant_of(arg));
        let interned = match (op, constant) {
            (Op::Const(_) | Op::Undef | Op::StackAddr(_) | Op::SymbolAddr(_), _) => self.b.func.intern(op, results[0]),
            (Op::Splat, Some(bits)) if results[0].is_mask() => self.b.constant(results[0], (bits != 0).into()),
            (Op::Splat, Some(bits)) => self.b.constant(results[0], bits),
            _ => {
                let inst = self.b.inst(op, results, &args);
                return Ok(self.b.func.results(inst).into());
            }
        };
        Ok(Values::from_slice(&[interned]))
    }

    pub(super) fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Built {
        Ok(self.build(op, &[ty], args)?[0])
    }

    fn inst(&mut self, inst: Inst) -> Built<Values> {
        let dfg = &self.clif.dfg;
        let args = dfg.inst_args(inst).iter().map(|&arg| self.value(arg)).collect::<Built<Values>>()?;
        let results: Vec<Type> = dfg.inst_results(inst).iter().map(|&result| dfg.value_type(result)).collect();
        results.iter().try_for_each(|&ty| verify::check_type(ty))?;
        match dfg.insts[inst] {
            Data::Call { func_ref, opcode, .. } => self.direct_call(func_ref, opcode.is_terminator(), &args),
            Data::CallIndirect { sig_ref, opcode, .. } => {
                let signature = &dfg.signatures[sig_ref];
                let op = Op::CallIndirect(self.importer.convention(signature));
                let results = self.foreign_call(op, signature, &args)?;
                self.after_call(opcode.is_terminator(), results)
            }
            Data::Jump { destination, .. } => {
                let (target, args) = self.edge(destination)?;
                self.b.jump(target, &args);
                Ok(Values::new())
            }
            Data::Brif { blocks: [taken, other], .. } => {
                let (taken, other) = (self.edge(taken)?, self.edge(other)?);
                self.b.brif(args[0], (taken.0, &taken.1), (other.0, &other.1));
                Ok(Values::new())
            }
            Data::IntAddTrap { opcode, code, .. } => {
                let [sum, overflows] = named(&self.with_overflow(opcode, &args)?.unwrap_or_default())?;
                self.fail_when(overflows, true, code.into());
                Ok(Values::from_slice(&[sum]))
            }
            data => match *results {
                [ty] => Ok(Values::from_slice(&[self.expression(data, ty, &args)?])),
                [] => self.statement(data, &args).map(|()| Values::new()),
                _ => self.with_overflow(data.opcode(), &args)?.ok_or_else(|| UNSUPPORTED.into()),
            },
        }
    }

    fn direct_call(&mut self, func_ref: FuncRef, is_tail: bool, args: &[Value]) -> Built<Values> {
        let clif = self.clif;
        let callee = &clif.dfg.ext_funcs[func_ref];
        let signature = &clif.dfg.signatures[callee.signature];
        let types: Vec<Type> = signature.returns.iter().map(|result| result.value_type).collect();
        let named = |problem| format!("of `{}` {problem}", callee.name.display(Some(&clif.params)));
        if let Some(op) = self.importer.operation(&callee.name, &mut self.b.func.patterns) {
            let results = match (op, &types[..]) {
                (Op::Icmp(_) | Op::Fcmp(_), &[ty]) if !ty.is_mask() => {
                    self.through_masks(op, ty, args).map(|lanes| Values::from_slice(&[lanes]))
                }
                _ => self.build(op, &types, args),
            };
            return self.after_call(is_tail, results.map_err(named)?);
        }
        let symbol = self.importer.symbol(clif, &callee.name)?;
        if is_tail && symbol == self.symbol {
            self.b.jump(self.first, args);
            return Ok(Values::new());
        }
        let conv = self.importer.convention(signature);
        let op = Op::Call(symbol, conv);
        let results = if self.importer.defined.contains(symbol) {
            self.build(op, &types, args)
        } else if matches!(signature.call_conv, CallConv::Tail | CallConv::PreserveAll) && conv != Conv::ResultAddress {
            Err(format!("has the convention `{}`, which is not supported for an import", signature.call_conv))
        } else {
            self.foreign_call(op, signature, args)
        };
        self.after_call(is_tail, results.map_err(named)?)
    }

    /// A call of code that may be C's or Rust's, which passes an integer of less than 32 bits as one of 32.
    fn foreign_call(&mut self, op: Op, signature: &Signature, args: &[Value]) -> Built<Values> {
        check_signature(signature)?;
        let is_c = matches!(op, Op::Call(_, Conv::C) | Op::CallIndirect(Conv::C));
        let passed_as = |param: &AbiParam| match param.value_type {
            ty if is_c && ty.is_int() && ty.bits() < 32 => I32,
            ty => ty,
        };
        let mut args = Values::from_slice(args);
        // The address of an indirect call comes first.
        let mut integers = signature.params.iter().filter(|param| param.value_type.is_int()).count();
        for (arg, param) in args.iter_mut().rev().zip(signature.params.iter().rev()) {
            // Apple's stack has a narrow integer as it is. Eight go in registers before that.
            let is_packed = signature.call_conv == CallConv::AppleAarch64 && integers > 8;
            integers -= usize::from(param.value_type.is_int());
            if passed_as(param) != param.value_type && !is_packed && self.b.ty(*arg) == param.value_type {
                let extend = if param.extension == ArgumentExtension::Sext { Op::ExtS } else { Op::ExtU };
                *arg = self.op(extend, I32, &[*arg])?;
            }
        }
        let types: Vec<Type> = signature.returns.iter().map(passed_as).collect();
        let mut results = self.build(op, &types, &args)?;
        for (result, declared) in results.iter_mut().zip(&signature.returns) {
            if passed_as(declared) != declared.value_type {
                *result = self.op(Op::Narrow, declared.value_type, &[*result])?;
            }
        }
        Ok(results)
    }

    /// A tail call is an ordinary one, whose results are returned.
    fn after_call(&mut self, is_tail: bool, results: Values) -> Built<Values> {
        if is_tail { self.build(Op::Return, &[], &results) } else { Ok(results) }
    }

    pub(super) fn symbol_address(&mut self, name: &ExternalName) -> Built {
        let symbol = self.importer.symbol(self.clif, name)?;
        self.op(Op::SymbolAddr(symbol), I64, &[])
    }

    pub(super) fn slot_address(&mut self, old: StackSlot) -> Built {
        let data = &self.clif.sized_stack_slots[old];
        if data.size > MOST_SLOT_BYTES || data.align_shift > 12 {
            return Err(format!("names a slot past the limits of {MOST_SLOT_BYTES} bytes and 4096 in alignment"));
        }
        let slot =
            *self.slots.entry(old).or_insert_with(|| self.b.func.add_slot(data.size, Align::of(1 << data.align_shift)));
        self.op(Op::StackAddr(slot), I64, &[])
    }
}
