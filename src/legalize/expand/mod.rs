//! Rewrites each operation that the machine lacks in terms of those that it has, and division by a
//! constant as multiplication. Vectors keep their widths, so this runs before `split`.
//!
//! ```text
//! v2 = umin v0, v1        =>    v3 = icmp ult v0, v1
//!                               v2 = select v3, v0, v1
//! ```
//!
//! Every rewrite builds through [`Expander::op`], which expands in turn what it is given. Masked and
//! indexed accesses are `scalarize`'s.

mod convert;
mod divide;
mod float;
mod integer;
mod lanes;
mod multiply;
mod permute;
mod shift;
mod tables;

use crate::ir::types::I64;
use crate::ir::{Builder, Class, FloatCC, Func, Inst, IntCC, Machine, Node, Op, Type, TypeExt, Value, semantics};
use crate::opt::Context;
use lanes::repeatable_load;
use multiply::Shifts;
use smallvec::SmallVec;
use tables::Tables;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let (machine, tables) = (cx.machine, &mut Tables::default());
    for inst in func.all_insts() {
        tables.block = func.block_of(inst);
        let op = func.op(inst).wrapping();
        match func.node(inst) {
            Node::CompressStore { mem, value, address, mask } => {
                Expander { builder: func.before(inst), machine, tables }.compress_store(mem, value, address, mask);
                func.remove(inst);
            }
            Node::ExtractAt { vector, lane } if let Some(load) = repeatable_load(func, vector, inst) => {
                let value = Expander { builder: func.before(inst), machine, tables }.load_lane(&load, lane);
                func.replace(inst, &[value]);
            }
            Node::Atomic { combine, .. } if !machine.has(op, I64, I64) => {
                atomic_loop(func, machine, inst, combine.op())
            }
            _ if op.is_pure() && op.class() != Class::Constant => {
                let (ty, args) = (func.ty(func.result(inst)), func.args(inst));
                if needs_rewrite(func, machine, op, ty, &args) {
                    let value = Expander { builder: func.before(inst), machine, tables }.rewrite(op, ty, &args);
                    func.replace(inst, &[value]);
                }
            }
            _ => {}
        }
    }
    true
}

fn needs_rewrite(func: &Func, machine: &Machine, op: Op, ty: Type, args: &[Value]) -> bool {
    match (op, args) {
        (Op::Permute, _) => true,
        (Op::PermutePair | Op::Expand, _) if !(Machine::BLOCK_BYTES..=machine.vector_bytes).contains(&ty.bytes()) => {
            true
        }
        (_, &[_, count]) if op.is_shift() => !machine.has(op, ty, func.ty(count)),
        (_, &[_, divisor]) if op.is_division() && func.constant_of(divisor).is_some_and(|bits| bits != 0) => true,
        (Op::Mul, &[_, factor]) if Shifts::for_factor(func, factor).is_some() => true,
        (_, &[first, ..]) => !machine.has(op, ty, func.ty(first)),
        (_, []) => false,
    }
}

/// Updates memory by compare-and-swap, until no other thread has come between.
fn atomic_loop(func: &mut Func, machine: &Machine, inst: Inst, combine: Op) {
    let ([address, operand], ty) = (func.operands(inst), func.ty(func.result(inst)));
    let start = func.block_of(inst).expect("the instruction is in the layout");
    let done = func.split_block(inst);
    let retry = func.add_block_after(start);
    let expected = func.add_param(retry, ty);
    let mut expander = Expander { builder: func.before(inst), machine, tables: &mut Tables::default() };
    expander.builder.go_to_end(start);
    let first = expander.builder.op(Op::Load(Default::default()), ty, &[address]);
    expander.builder.jump(retry, &[first]);
    expander.builder.go_to_end(retry);
    let new = expander.binary(combine, expected, operand);
    let found = expander.builder.op(Op::AtomicCas, ty, &[address, expected, new]);
    let missed = expander.icmp(IntCC::NotEqual, found, expected);
    expander.builder.brif(missed, (retry, &[found]), (done, &[]));
    func.replace(inst, &[found]);
}

/// A builder that makes only what the machine has.
struct Expander<'a> {
    builder: Builder<'a>,
    machine: &'a Machine,
    tables: &'a mut Tables,
}

impl Expander<'_> {
    fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        match needs_rewrite(self.builder.func, self.machine, op, ty, args) {
            true => self.rewrite(op, ty, args),
            false => self.builder.op(op, ty, args),
        }
    }

    fn rewrite(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let rewritten = match (Node::new(op, args), args) {
            (Node::Reduce { combine, vector }, _) => Some(self.reduce(combine.op(), vector)),
            (Node::ExtractAt { vector, lane }, _) => Some(self.extract_at(vector, lane)),
            (Node::Permute { table, lanes }, _) => Some(self.permute(table, lanes)),
            (Node::PermutePair { low, high, lanes }, _) => {
                let table = self.builder.concat(&[low, high]);
                Some(self.permute(table, lanes))
            }
            (Node::Expand { packed, mask }, _) => Some(self.expand(packed, mask)),
            (Node::ByteLookup { table, indices }, _) => Some(self.look_up_bytes(table, indices)),
            (Node::BitSelect { bits, taken, other }, _) => Some(self.bit_select(bits, taken, other)),
            (Node::Rotl { value, count }, _) => Some(self.rotate(value, count)),
            (Node::Bswap { value }, _) => self.reverse_bytes(value),
            (_, &[value, count]) if op.is_shift() => Some(self.shift_lanes(op, value, count)),
            (_, &[dividend, divisor]) if op.is_division() => Some(self.divide(op, dividend, divisor)),
            (_, &[value]) if op.class() == Class::Convert => self.convert(op, ty, value),
            (node, _) if ty.has_float_lanes() => self.float(op, node, ty),
            (node, _) => self.integer(node, ty),
        };
        // A scalar operation with no rewrite is left for the selector to report.
        rewritten.unwrap_or_else(|| {
            if ty.is_vector() { self.lane_by_lane(op, ty, args) } else { self.builder.op(op, ty, args) }
        })
    }

    /// The last resort.
    fn lane_by_lane(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let mut result = self.builder.undef(ty);
        for lane in 0..ty.lane_count() {
            let scalars: SmallVec<[Value; 3]> = args.iter().map(|&arg| self.builder.extract(arg, lane)).collect();
            let scalar = self.op(op, ty.lane_type(), &scalars);
            result = self.builder.op(Op::Insert(lane as u8), ty, &[result, scalar]);
        }
        result
    }

    fn ty(&self, value: Value) -> Type {
        self.builder.ty(value)
    }

    fn has(&self, op: Op, ty: Type) -> bool {
        self.machine.has(op, ty, ty)
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.builder.constant(ty, bits)
    }

    fn float_constant(&mut self, ty: Type, number: f64) -> Value {
        self.constant(ty, semantics::from_f64(ty.lane_type(), number))
    }

    /// A scalar in each lane of `ty`, which may itself be a scalar.
    fn spread(&mut self, ty: Type, scalar: Value) -> Value {
        match self.builder.func.constant_of(scalar) {
            Some(bits) => self.constant(ty, bits),
            None if ty.is_vector() => self.builder.splat(ty, scalar),
            None => scalar,
        }
    }

    fn unary(&mut self, op: Op, a: Value) -> Value {
        self.op(op, self.ty(a), &[a])
    }

    fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.op(op, self.ty(a), &[a, b])
    }

    /// [`Self::binary`] with a constant on the right. A shift's count is a scalar.
    fn with(&mut self, op: Op, a: Value, bits: u64) -> Value {
        if op.is_shift() && bits == 0 {
            return a;
        }
        let b = self.constant(if op.is_shift() { I64 } else { self.ty(a) }, bits);
        self.binary(op, a, b)
    }

    fn with_float(&mut self, op: Op, a: Value, number: f64) -> Value {
        let b = self.float_constant(self.ty(a), number);
        self.binary(op, a, b)
    }

    /// A conversion to lanes of another type.
    fn cast(&mut self, op: Op, lane: Type, a: Value) -> Value {
        self.op(op, self.ty(a).with_lane(lane), &[a])
    }

    fn icmp(&mut self, cc: IntCC, a: Value, b: Value) -> Value {
        self.op(Op::Icmp(cc), self.ty(a).condition(), &[a, b])
    }

    fn icmp_with(&mut self, cc: IntCC, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.icmp(cc, a, b)
    }

    fn fcmp(&mut self, cc: FloatCC, a: Value, b: Value) -> Value {
        self.op(Op::Fcmp(cc), self.ty(a).condition(), &[a, b])
    }

    fn fcmp_with(&mut self, cc: FloatCC, a: Value, number: f64) -> Value {
        let b = self.float_constant(self.ty(a), number);
        self.fcmp(cc, a, b)
    }

    fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.builder.select(condition, a, b)
    }

    /// A constant where a condition holds, and `otherwise` elsewhere.
    fn constant_if(&mut self, condition: Value, bits: u64, otherwise: Value) -> Value {
        let constant = self.constant(self.ty(otherwise), bits);
        self.select(condition, constant, otherwise)
    }

    fn bit_select(&mut self, bits: Value, a: Value, b: Value) -> Value {
        let (a, b) = (self.binary(Op::And, a, bits), self.binary(Op::AndNot, b, bits));
        self.binary(Op::Or, a, b)
    }
}

fn sign_bit(ty: Type) -> u64 {
    1 << (ty.lane_bits() - 1)
}

fn extension(signed: bool) -> Op {
    if signed { Op::ExtS } else { Op::ExtU }
}
