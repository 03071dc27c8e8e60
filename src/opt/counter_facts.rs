//! Records what each loop's counters can be, so that the analyses which look back from a value need not stop at one.
//!
//! ```text
//! block1(i):  ...  jump block1(iadd_nsw i, 8)       with 0 on entry:  i is a multiple of 8, and not negative
//! ```
//!
//! That turns `i / 4` into a shift, and `(splat(i) + [0, 1, ...]) % 4` into a constant.

use super::Context;
use crate::analysis::counters::Counting;
use crate::ir::{Func, Op, Values};

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let (cfg, loops) = (cx.cfg(func), cx.loops(func));
    let mut has_news = false;
    // Outer loops first, since an inner counter may start from an outer one.
    for (this, data) in loops.all.iter().rev() {
        let counting = Counting::new(func, &cfg, &loops, this);
        for param in Values::from_slice(func.params(data.header)) {
            if let Some(facts) = counting.facts(func, param).filter(|&facts| func.counters[param] != Some(facts)) {
                func.set_counter_facts(param, facts);
                has_news = true;
            }
        }
    }
    // Folding again is worth its time only for the operations that the facts simplify.
    let gains = |op: Op| op.is_division() || matches!(op, Op::ShrS | Op::ShrU | Op::And);
    let may_gain = |inst| gains(func.op(inst)) && func.args(inst).last().is_some_and(|&last| func.is_constant(last));
    has_news && func.each_inst().any(may_gain)
}
