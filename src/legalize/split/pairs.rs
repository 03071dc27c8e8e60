//! Before splitting: moves neighbouring 32-bit lanes to general registers as one word, since each move is slow.
//!
//! ```text
//! v1 = extractlane v0, 2           v3 = extractlane (bitcast.i64x4 v0), 1
//! v2 = extractlane v0, 3     =>    v1 = ireduce v3;  v2 = ireduce (ushr v3, 32)
//! ```

use crate::ir::types::{I32, I64};
use crate::ir::{Block, Func, Inst, Node, Op, TypeExt, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

pub(super) fn run(func: &mut Func) {
    let is_candidate = |&inst: &Inst| matches!(func.op(inst), Op::Extract(_)) && func.ty(func.result(inst)) == I32;
    let extracts: Vec<Inst> = func.each_inst().filter(is_candidate).collect();
    if extracts.len() < 2 {
        return;
    }
    let computed_with = needed_as_integers(func);
    // By block, vector and word, the first of the word's two lanes to be extracted.
    let mut firsts: FxHashMap<(Option<Block>, Value, u8), Inst> = FxHashMap::default();
    for second in extracts {
        let Node::Extract { lane, vector } = func.node(second) else { continue };
        if !computed_with[func.result(second)] || func.ty(vector).lane_count() < 4 {
            continue;
        }
        let key = (func.block_of(second), vector, lane / 2);
        let Some(first) = firsts.remove(&key) else {
            firsts.insert(key, second);
            continue;
        };
        let mut b = func.before(first);
        let words = b.bitcast(I64.lanes(b.ty(vector).lane_count() / 2), vector);
        let word = b.extract(words, (lane / 2).into());
        for inst in [first, second] {
            let is_high = matches!(func.op(inst), Op::Extract(lane) if lane % 2 == 1);
            let mut b = func.before(inst);
            let lowered = if is_high { b.with_constant(Op::ShrU, word, 32) } else { word };
            let value = b.op(Op::Narrow, I32, &[lowered]);
            func.replace(inst, &[value]);
        }
    }
}

/// The values that have a use which could not take them straight from a vector register.
fn needed_as_integers(func: &Func) -> SecondaryMap<Value, bool> {
    let mut needed = func.dense_map();
    for inst in func.each_inst() {
        if !matches!(func.op(inst), Op::Store(_) | Op::Splat | Op::Insert(_) | Op::Bitcast) {
            func.for_each_use(inst, |value| needed[value] = true);
        }
    }
    needed
}
