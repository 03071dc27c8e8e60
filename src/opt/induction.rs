//! Gives an inner loop a 64-bit variable for each part of an address that moves by a fixed step.
//!
//! ```text
//! block1(i):  load p + (sextend(i * n) << 2)      =>   block1(i, at):  load p + at
//!             jump block1(i + 1)                                       jump block1(i + 1, at + (sextend(n) << 2))
//! ```
//!
//! Where the part is only the counter, extended, the counter itself becomes wide.
//!
//! A 32-bit index steps just as its extension does unless it wraps. It cannot wrap if every trip
//! accesses memory with it, since 32-bit addressing assumes that no array has elements on both sides of the wrap.

use super::Context;
use super::blocks::preheader;
use crate::analysis::lanes::Addressing;
use crate::ir::types::{I32, I64};
use crate::ir::{Builder, Cfg, Edge, Func, Inst, Loop, Loops, Op, Type, Value, Values, semantics};
use smallvec::SmallVec;

/// Each new variable takes a register, and so may its step.
const MOST_VARIABLES: usize = 4;
const MOST_DEPTH: u32 = 6;
/// An address can scale an index by a shift this large, for nothing.
const FREE_SHIFT: u64 = 3;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    if cx.policy.addressing == Addressing::Bits64 {
        return false;
    }
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    let mut found = Vec::new();
    for (this, data) in &loops.all {
        let is_inner = data.blocks.iter().all(|&block| loops.innermost(block) == Some(this));
        if let (entries, latches) = loops.entries_and_latches(func, &cfg, this)
            && let (&[entry], &[latch]) = (&entries[..], &latches[..])
            && is_inner
            && !func.is_cold(data.header)
        {
            let inner = Inner { cfg: &cfg, loops: &loops, this, entry, latch };
            let parts = inner.moving_parts(func);
            found.extend((!parts.is_empty()).then_some((inner, parts)));
        }
    }
    for (inner, parts) in &found {
        let before = preheader(func, &cfg, &loops, inner.this);
        let entry = Edge { branch: func.terminator(before), index: 0 };
        let starts: SmallVec<[_; 4]> =
            parts.iter().map(|part| inner.first_and_step(&mut func.before(entry.branch), part.value)).collect();
        for (part, (first, step)) in parts.iter().zip(starts) {
            inner.add_variable(func, entry, part, first, step.expect("the part moves"));
        }
    }
    !found.is_empty()
}

/// Does the arithmetic at once if the operands are constants, since no folding follows this pass.
fn build(b: &mut Builder, op: Op, ty: Type, args: &[Value]) -> Value {
    match args.iter().position(|&arg| op == Op::Mul && b.func.constant_of(arg).is_some_and(|factor| factor <= 1)) {
        Some(zero) if b.func.constant_of(args[zero]) == Some(0) => return args[zero],
        Some(one) => return args[1 - one],
        None => {}
    }
    let constants: Option<SmallVec<[u64; 2]>> = args.iter().map(|&arg| b.func.constant_of(arg)).collect();
    let constants = constants.filter(|bits| op != Op::Shl || bits[1] < ty.bits().into());
    match constants.and_then(|bits| semantics::lane(op, ty, b.ty(args[0]), &bits)) {
        Some(bits) => b.constant(ty, bits),
        None => b.op(op, ty, args),
    }
}

/// A part of some addresses, and the operands through which they take it.
struct Part {
    value: Value,
    uses: SmallVec<[(Inst, usize); 4]>,
}

/// A loop with none inside it, and one edge back.
struct Inner<'a> {
    cfg: &'a Cfg,
    loops: &'a Loops,
    this: Loop,
    /// The edge into it, or into its preheader once it has a new one.
    entry: Edge,
    latch: Edge,
}

impl Inner<'_> {
    fn is_invariant(&self, func: &Func, value: Value) -> bool {
        !self.loops.contains(self.this, func.def_block(value))
    }

    /// If each trip adds an invariant to a parameter of the header: its position, and that step.
    fn counter(&self, func: &Func, value: Value) -> Option<(usize, Value)> {
        let (_, index) = func.as_param(value).filter(|&(block, _)| block == self.loops.all[self.this].header)?;
        let [old, step] = func.matches(func.edge_args(self.latch)[index], Op::Add)?;
        (old == value && self.is_invariant(func, step)).then_some((index, step))
    }

    /// Whether a value changes by the same amount on each trip.
    fn moves(&self, func: &Func, value: Value, depth: u32) -> bool {
        let (op, args) = func.view(value);
        let moves = |value| depth > 0 && self.moves(func, value, depth - 1);
        let is_fixed = |value| self.is_invariant(func, value);
        match op {
            _ if is_fixed(value) => false,
            Op::Param => self.counter(func, value).is_some(),
            Op::Add | Op::Mul => is_fixed(args[0]) && moves(args[1]) || is_fixed(args[1]) && moves(args[0]),
            Op::Shl | Op::Sub => is_fixed(args[1]) && moves(args[0]),
            Op::ExtS => func.ty(args[0]) == I32 && moves(args[0]),
            _ => false,
        }
    }

    /// The moving parts of the addresses that every trip uses, without what the addressing does for nothing.
    fn moving_parts(&self, func: &Func) -> Vec<Part> {
        let blocks = self.loops.all[self.this].blocks.iter();
        let always = blocks.filter(|&&block| self.cfg.dominates(block, func.source(self.latch)));
        let mut parts: Vec<Part> = Vec::new();
        for access in always.flat_map(|&block| func.insts(block)) {
            let mut operand = match func.op(access) {
                Op::Load(_) | Op::LoadPart(..) => (access, 0),
                Op::Store(_) | Op::StorePart(..) => (access, 1),
                _ => continue,
            };
            let mut value = func.arg(access, operand.1);
            if !self.moves(func, value, MOST_DEPTH) {
                continue;
            }
            while let Some(inst) = func.def(value) {
                operand = match func.op(inst) {
                    Op::Add => (inst, usize::from(self.is_invariant(func, func.arg(inst, 0)))),
                    Op::Shl if func.constant_of(func.arg(inst, 1)).is_some_and(|by| by <= FREE_SHIFT) => (inst, 0),
                    _ => break,
                };
                value = func.arg(inst, operand.1);
            }
            match parts.iter().position(|part| part.value == value) {
                Some(known) => parts[known].uses.push(operand),
                None if parts.len() < MOST_VARIABLES && func.def(value).is_some() => {
                    parts.push(Part { value, uses: [operand].into_iter().collect() });
                }
                None => {}
            }
        }
        parts
    }

    /// Builds a value as it is on the first trip, and what each trip adds to it.
    fn first_and_step(&self, b: &mut Builder, value: Value) -> (Value, Option<Value>) {
        if self.is_invariant(b.func, value) {
            return (value, None);
        }
        if let Some((index, step)) = self.counter(b.func, value) {
            let first = b.func.edge_args(self.entry)[index];
            // A preheader that was made since the last folding only passes its parameters on.
            let passed = b.func.as_param(first).and_then(|(block, index)| match self.cfg.preds(block) {
                &[only] => Some(b.func.edge_args(only)[index]),
                _ => None,
            });
            return (passed.unwrap_or(first), Some(step));
        }
        let ((op, args), ty) = (b.func.view(value), b.ty(value));
        let operands: SmallVec<[_; 2]> = args.iter().map(|&arg| self.first_and_step(b, arg)).collect();
        let first = build(b, op, ty, &operands.iter().map(|&(first, _)| first).collect::<Values>());
        let step = match op {
            Op::Add | Op::Sub => operands.iter().find_map(|&(_, step)| step),
            _ => {
                Some(build(b, op, ty, &operands.iter().map(|&(first, step)| step.unwrap_or(first)).collect::<Values>()))
            }
        };
        (first, step)
    }

    fn add_variable(&self, func: &mut Func, entry: Edge, part: &Part, first: Value, step: Value) {
        let header = self.loops.all[self.this].header;
        let counter =
            func.matches(part.value, Op::ExtS).and_then(|[narrow]| Some((narrow, self.counter(func, narrow)?.0)));
        // The new increment stands beside the old one, which the loop's test may use.
        let increment = counter.and_then(|(_, index)| func.def(func.edge_args(self.latch)[index]));
        let variable = func.add_param(header, I64);
        let next = func.before(increment.unwrap_or(self.latch.branch)).binary(Op::Add, variable, step);
        for (edge, arg) in [(entry, first), (self.latch, next)] {
            let mut args = func.edge_args(edge);
            args.push(arg);
            func.set_edge(edge, header, &args);
        }
        for &(inst, index) in &part.uses {
            let mut args = func.args(inst);
            args[index] = variable;
            func.set_args(inst, &args);
        }

        // The low half of the wide counter is the narrow one, whether or not that wraps.
        if let (Some((narrow, index)), Some(increment)) = (counter, increment) {
            let narrow_next = func.before(increment).op(Op::Narrow, I32, &[next]);
            func.replace(increment, &[narrow_next]);
            for edge in [entry, self.latch] {
                let mut args = func.edge_args(edge);
                args.remove(index);
                func.set_edge(edge, header, &args);
            }
            let params = func.detach_params(header);
            params.into_iter().filter(|&param| param != narrow).for_each(|param| func.attach_param(header, param));
            let top = func.first_inst(header);
            let low = func.before(top).op(Op::Narrow, I32, &[variable]);
            func.alias(narrow, low);
        }
    }
}
