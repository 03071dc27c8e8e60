//! Moves a loop's test from its top to its bottom, behind a copy that guards the way in. A trip then
//! takes one branch, and the body is known to run, so its loads can leave the loop.
//!
//! ```text
//! block0:     jump block1(0)                      block0:     brif (0 < n), block2(0), block3
//! block1(i):  brif (i < n), block2, block3   =>   block2(i):  ...
//! block2:     ...;  jump block1(i + 1)                        brif (i + 1 < n), block2(i + 1), block3
//! ```

use super::Context;
use super::copy::Region;
use super::duplicate::Duplication;
use crate::ir::{Func, Op};

/// In instructions.
const LARGEST_HEADER: usize = 16;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let (cfg, loops) = (cx.cfg(func), cx.loops(func));
    let mut chosen = Vec::new();
    for (this, data) in &loops.all {
        let (entries, latches) = loops.entries_and_latches(func, &cfg, this);
        let is_tested_first = loops.is_left_from(func, this, data.header);
        let is_tested_last = latches
            .iter()
            .all(|&latch| func.op(latch.branch) == Op::Brif && loops.is_left_from(func, this, func.source(latch)));
        let is_small = func.insts(data.header).nth(LARGEST_HEADER).is_none();
        if is_tested_first && !is_tested_last && is_small && !func.is_cold(data.header) {
            chosen.push((data.header, entries));
        }
    }
    if chosen.is_empty() {
        return false;
    }
    let mut duplication = Duplication::start(func, &cfg, chosen.iter().map(|(header, _)| std::slice::from_ref(header)));
    // Earlier headers last: one that leads straight to another is then copied with that edge redirected.
    chosen.sort_by_key(|&(header, _)| std::cmp::Reverse(cfg.position(header)));
    for (header, entries) in chosen {
        let guard = duplication.paste(func, &Region::new(func, &[header]))[&header];
        entries.into_iter().for_each(|edge| func.redirect(edge, guard));
    }
    duplication.finish(func);
    true
}
