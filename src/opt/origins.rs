//! Puts on each access the object that it stays inside.
//!
//! Later passes rebuild addresses in whatever way is cheapest, so their arithmetic says nothing about objects.
//! The origin stays on the access through all of that.

use super::Context;
use crate::analysis::cache::Analysis;
use crate::analysis::origins::Origins;
use crate::ir::{Cfg, Func};

/// No instruction changes, so there is nothing to fold or to verify afterwards.
pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let cfg = cx.cfg(func);
    stamp(func, &cfg);
    cx.analyses.keep(&[Analysis::Cfg, Analysis::Loops]);
    false
}

pub(crate) fn stamp(func: &mut Func, cfg: &Cfg) {
    let origins = Origins::new(func, cfg);
    for inst in func.all_insts() {
        let Some(access) = func.access(inst) else { continue };
        func.set_origin(access.inst, origins.of(access.pointer(func)));
    }
}
