//! Uses what `assume` promises, and then removes the promises.
//!
//! Ranges and known bits are found from how a value is computed, not from where it is used. So a promise about a value
//! becomes an operation that changes nothing if the promise holds, and that the analyses can see through. All uses that
//! the promise dominates then take that operation's result.
//!
//! ```text
//! assume (n % 8 == 0)          m = band n, -8
//! assume (k > 0)        =>     j = smax k, 1
//! use n, k                     use m, j
//! ```

use super::Context;
use crate::analysis::known_bits::KnownBits;
use crate::analysis::range::is_condition;
use crate::ir::types::{I8, I32};
use crate::ir::{Block, Cfg, Func, Inst, IntCC, Loops, Node, Op, Value};
use rustc_hash::FxHashMap;

/// Of many promises about one value, only this many of the latest are searched.
const MOST_RECENT: usize = 8;

/// `op(value, constant)`, which equals `value` where a promise holds.
struct Identity {
    value: Value,
    op: Op,
    constant: i64,
}

/// For each value, the blocks that have a promise about it, with what stands for it from there on.
struct Replacements<'a> {
    cfg: &'a Cfg,
    by_value: FxHashMap<Value, Vec<(Block, Value)>>,
}

impl Replacements<'_> {
    fn add(&mut self, block: Block, old: Value, new: Value) {
        self.by_value.entry(old).or_default().push((block, new));
    }

    /// What stands for a value in a block. One promise's replacement may have been replaced by the next one's.
    fn current(&self, block: Block, mut value: Value) -> Value {
        for _ in 0..MOST_RECENT {
            let Some(known) = self.by_value.get(&value) else { break };
            match known.iter().rev().take(MOST_RECENT).find(|&&(promised, _)| self.cfg.dominates(promised, block)) {
                Some(&(_, new)) => value = new,
                None => break,
            }
        }
        value
    }
}

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    if !func.each_inst().any(|inst| func.op(inst) == Op::Assume) {
        return false;
    }
    let (cfg, loops) = (cx.cfg(func), cx.loops(func));
    let mut replacements = Replacements { cfg: &cfg, by_value: FxHashMap::default() };
    for &block in cfg.order() {
        for inst in func.insts(block).collect::<Vec<_>>() {
            let uses: Vec<Value> = func.uses(inst).map(|value| replacements.current(block, value)).collect();
            func.set_uses(inst, &uses);
            let Node::Assume { condition } = func.node(inst) else { continue };
            if cx.policy.optimize && !func.is_constant(condition) {
                learn(func, &loops, inst, condition, &mut replacements);
            }
            func.remove(inst);
        }
    }
    true
}

fn learn(func: &mut Func, loops: &Loops, promise: Inst, condition: Value, replacements: &mut Replacements) {
    let block = func.block_of(promise).expect("the promise is in a block");
    if is_condition(func, condition) {
        replacements.add(block, condition, func.constant(I8, 1));
    }
    let Some(Identity { value, op, constant }) = identity(func, condition) else { return };
    // An `i64` may be a pointer, which would lose its origin. In a loop, a counter would no longer be recognised.
    if func.ty(value) != I32 || loops.depth(func.def_block(value)) > 0 || func.is_constant(value) {
        return;
    }
    let old = replacements.current(block, value);
    // If the value is known to be a multiple, its bound is made one too, so that the result is still known to be.
    let low_bits = (1 << KnownBits::of(func, old).trailing_zeros()) - 1;
    let constant = match op {
        Op::MaxS => (constant + low_bits) & !low_bits,
        Op::MinS | Op::MinU => constant & !low_bits,
        _ => constant,
    };
    let new = func.before(promise).with_constant(op, old, constant as u64);
    replacements.add(block, old, new);
}

/// What a comparison with a constant says of a value.
fn identity(func: &Func, condition: Value) -> Option<Identity> {
    let Node::Icmp { cc, a: value, b } = func.node_of(condition) else { return None };
    let bound = func.signed_constant_of(b)?;
    let (op, constant) = match cc {
        IntCC::Equal if bound == 0 => return without_zero_bits(func, value),
        IntCC::SignedGreaterThan => (Op::MaxS, bound.saturating_add(1)),
        IntCC::SignedGreaterThanOrEqual => (Op::MaxS, bound),
        IntCC::SignedLessThan => (Op::MinS, bound.saturating_sub(1)),
        IntCC::SignedLessThanOrEqual => (Op::MinS, bound),
        IntCC::UnsignedLessThan => (Op::MinU, bound.wrapping_sub(1)),
        IntCC::UnsignedLessThanOrEqual => (Op::MinU, bound),
        _ => return None,
    };
    Some(Identity { value, op, constant })
}

/// If `x % k` or `x & k` is zero, some bits of `x` are too.
fn without_zero_bits(func: &Func, zero: Value) -> Option<Identity> {
    let (value, zero_bits) = match func.node_of(zero) {
        Node::And { a, b } => (a, func.signed_constant_of(b)?),
        Node::RemS { dividend, divisor } | Node::RemU { dividend, divisor } => {
            let divisor = func.signed_constant_of(divisor)?;
            // These are the bits below the divisor's lowest.
            (dividend, divisor.wrapping_sub(1) & !divisor)
        }
        _ => return None,
    };
    Some(Identity { value, op: Op::And, constant: !zero_bits })
}
