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
use crate::analysis::counters::{Counter, Counting};
use crate::analysis::lanes::Addressing;
use crate::ir::types::{I32, I64};
use crate::ir::{Block, Builder, Cfg, Edge, Func, Inst, Node, Op, Type, Value, Values, semantics};
use smallvec::SmallVec;

/// Each new variable takes a register, and so may its step.
const MOST_VARIABLES: usize = 4;
/// An address can scale an index by a shift this large, for nothing.
const FREE_SHIFT: u64 = 3;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    if cx.policy.addressing == Addressing::Bits64 {
        return false;
    }
    let (cfg, loops) = (cx.cfg(func), cx.loops(func));
    let mut found = Vec::new();
    for (this, data) in &loops.all {
        let is_own_or_cold = |&block: &Block| loops.innermost(block) == Some(this) || func.is_cold(block);
        let is_innermost = data.blocks.iter().all(is_own_or_cold);
        let counting = Counting::new(func, &cfg, &loops, this);
        if let (&[entry], &[latch]) = (&counting.entries[..], &counting.latches[..])
            && is_innermost
            && !func.is_cold(data.header)
        {
            let inner = InnerLoop { cfg: &cfg, counting, entry, latch };
            let parts = inner.moving_parts(func);
            if !parts.is_empty() {
                found.push((inner, parts));
            }
        }
    }
    for (inner, parts) in &found {
        let before = preheader(func, &cfg, &loops, inner.counting.this);
        let entry = Edge::of_jump(func.terminator(before));
        // All are worked out before the first new variable changes the header.
        let motions: SmallVec<[Motion; 4]> =
            parts.iter().map(|part| inner.motion(&mut func.before(entry.branch), part.value)).collect();
        for (part, motion) in parts.iter().zip(motions) {
            inner.add_variable(func, entry, part, motion);
        }
    }
    !found.is_empty()
}

/// A part of some addresses, and the instructions through which they take it.
struct Part {
    value: Value,
    users: SmallVec<[Inst; 4]>,
}

/// How a value changes over a loop. Both are defined before it.
#[derive(Clone, Copy)]
struct Motion {
    first: Value,
    /// What each trip adds, unless the value is fixed.
    step: Option<Value>,
}

/// A loop with only cold ones inside it, one edge in and one edge back.
struct InnerLoop<'a> {
    cfg: &'a Cfg,
    counting: Counting<'a>,
    /// The edge into it, or into its preheader once it has a new one.
    entry: Edge,
    latch: Edge,
}

impl InnerLoop<'_> {
    /// The moving parts of the addresses that every trip uses, without what the addressing does for nothing.
    fn moving_parts(&self, func: &Func) -> Vec<Part> {
        let blocks = self.counting.loops.own_blocks(self.counting.this);
        let always_run = blocks.filter(|&block| self.counting.runs_every_trip(func, self.cfg, block));
        let mut parts: Vec<Part> = Vec::new();
        for access in always_run.flat_map(|block| func.accesses(block)) {
            if access.mask.is_some() || !self.counting.moves_steadily(func, access.address) {
                continue;
            }
            let (user, value) = self.without_addressing(func, access.inst, access.address);
            let is_counter_itself = func.def(value).is_none();
            if let Some(part) = parts.iter_mut().find(|part| part.value == value) {
                part.users.push(user);
            } else if parts.len() < MOST_VARIABLES && !is_counter_itself {
                parts.push(Part { value, users: SmallVec::from_slice(&[user]) });
            }
        }
        parts
    }

    /// Goes back from an address past fixed terms and small shifts. Gives the value there, after the instruction that uses it.
    fn without_addressing(&self, func: &Func, mut user: Inst, mut value: Value) -> (Inst, Value) {
        while let Some(inst) = func.def(value) {
            value = match func.node(inst) {
                Node::Add { a, b } => {
                    if self.counting.is_outside(func, a) {
                        b
                    } else {
                        a
                    }
                }
                Node::Shl { value, count } if func.constant_of(count).is_some_and(|count| count <= FREE_SHIFT) => value,
                _ => break,
            };
            user = inst;
        }
        (user, value)
    }

    /// Builds a value as it is on the first trip, and what each trip adds to it.
    fn motion(&self, b: &mut Builder, value: Value) -> Motion {
        if self.counting.is_outside(b.func, value) {
            return Motion { first: value, step: None };
        }
        if let Some(Counter { position, step, .. }) = self.counting.counter(b.func, value) {
            return Motion { first: self.passed_on(b.func, b.func.edge_args(self.entry)[position]), step: Some(step) };
        }
        let ((op, args), ty) = (b.func.view(value), b.ty(value));
        let operands: SmallVec<[Motion; 2]> = args.iter().map(|&arg| self.motion(b, arg)).collect();
        let firsts: Values = operands.iter().map(|operand| operand.first).collect();
        let first = build(b, op, ty, &firsts);
        // One operand moves. A sum moves as it does, and a product or an extension does the same to its step.
        let step = if matches!(op, Op::Add | Op::Sub) {
            operands.iter().find_map(|operand| operand.step)
        } else {
            let steps: Values = operands.iter().map(|operand| operand.step.unwrap_or(operand.first)).collect();
            Some(build(b, op, ty, &steps))
        };
        Motion { first, step }
    }

    /// A preheader that was made since the last folding only passes its parameters on. This gives their arguments.
    fn passed_on(&self, func: &Func, value: Value) -> Value {
        match func.as_param(value).map(|(block, position)| (self.cfg.preds(block), position)) {
            Some((&[only], position)) => func.edge_arg(only, position),
            _ => value,
        }
    }

    /// The instruction that steps a counter, made anew beside the loop's test. If it stood early in the trip, the
    /// old count and the new would both need a register.
    fn increment_at_end(&self, func: &mut Func, counter: Counter) -> Inst {
        let (early, end) = (func.def(counter.next).expect("a sum gives the next count"), func.source(self.latch));
        let test = func.branch_condition(self.latch.branch).and_then(|condition| func.def(condition));
        let Some(test) = test.filter(|&test| func.block_of(test) == Some(end)) else { return early };
        let blocks = &self.counting.loops.all[self.counting.this].blocks;
        let is_other_user = |inst: Inst| {
            inst != test && inst != self.latch.branch && func.uses(inst).any(|value| value == counter.next)
        };
        let has_other_user = blocks.iter().flat_map(|&block| func.insts(block)).any(is_other_user);
        if func.block_of(early) == Some(end) && !has_other_user && func.args(test).contains(&counter.next) {
            func.move_before(early, test);
            return early;
        }
        let (args, ty) = (func.args(early), func.ty(counter.next));
        let late = func.before(test).op(Op::Add, ty, &args);
        let tested: Values =
            func.args(test).into_iter().map(|arg| if arg == counter.next { late } else { arg }).collect();
        func.set_args(test, &tested);
        func.def(late).expect("it was just made")
    }

    fn add_variable(&self, func: &mut Func, entry: Edge, part: &Part, motion: Motion) {
        let header = func.target(entry);
        let widened = match func.node_of(part.value) {
            Node::ExtS { value } => self.counting.counter(func, value).map(|counter| (value, counter)),
            _ => None,
        };
        // The new increment stands beside the old one, which the loop's test may use.
        let old_increment = widened.map(|(_, counter)| self.increment_at_end(func, counter));
        let variable = func.add_param(header, I64);
        let step = motion.step.expect("the part moves");
        let next = func.before(old_increment.unwrap_or(self.latch.branch)).binary(Op::Add, variable, step);
        for (edge, arg) in [(entry, motion.first), (self.latch, next)] {
            let mut args = func.edge_args(edge);
            args.push(arg);
            func.set_edge(edge, header, &args);
        }
        for &user in &part.users {
            let args: Values =
                func.args(user).into_iter().map(|arg| if arg == part.value { variable } else { arg }).collect();
            func.set_args(user, &args);
        }
        let (Some((narrow, counter)), Some(old_increment)) = (widened, old_increment) else { return };

        // The low half of the wide counter is the narrow one, whether or not that wraps.
        let narrow_next = func.before(old_increment).op(Op::Narrow, I32, &[next]);
        func.replace(old_increment, &[narrow_next]);
        for edge in [entry, self.latch] {
            let mut args = func.edge_args(edge);
            args.remove(counter.position);
            func.set_edge(edge, header, &args);
        }
        for param in func.detach_params(header).into_iter().filter(|&param| param != narrow) {
            func.attach_param(header, param);
        }
        let low_half = func.before(func.first_inst(header)).op(Op::Narrow, I32, &[variable]);
        func.alias(narrow, low_half);
    }
}

/// Does the arithmetic at once where it can, since no folding follows this pass.
fn build(b: &mut Builder, op: Op, ty: Type, args: &[Value]) -> Value {
    if let (Op::Mul, &[x, y]) = (op, args) {
        match (b.func.constant_of(x), b.func.constant_of(y)) {
            (Some(0), _) | (_, Some(1)) => return x,
            (Some(1), _) | (_, Some(0)) => return y,
            _ => {}
        }
    }
    let mut constants: Option<SmallVec<[u64; 2]>> = args.iter().map(|&arg| b.func.constant_of(arg)).collect();
    if let (Op::Shl, Some([_, count])) = (op, constants.as_deref_mut()) {
        *count %= u64::from(ty.bits());
    }
    match constants.and_then(|bits| semantics::lane(op, ty, b.ty(args[0]), &bits)) {
        Some(bits) => b.constant(ty, bits),
        None => b.op(op, ty, args),
    }
}
