//! The variables in an arm that runs whether or not its branch is taken.
//!
//! Under a mask with no lane on, a varying variable keeps its value. So the arm of a varying `if` still has its
//! breakpoints and its varying variables. What it gives to a uniform variable is hidden, as that may never happen.
//! The instructions of any other arm count as moved.

use crate::analysis::masks::{WhenOff, when_off};
use crate::ir::debug::{Binding, IS_BUILT, Rewrite, Rule};
use crate::ir::{Func, Inst, SourceLoc, Value};

/// Keeps the varying variables, and the others that have these bindings, which hold at the branch.
struct Certain(Vec<Binding>);

impl Rule for Certain {
    fn keeps(&self, binding: &Binding) -> bool {
        binding.lanes.is_some() || self.0.iter().any(|old| (old.variable, old.term) == (binding.variable, binding.term))
    }
}

/// Moves the instructions of arms before their branch. `mask` has no lane on if the branch is not taken.
pub(in crate::opt) fn move_before_branch(func: &mut Func, insts: &[Inst], branch: Inst, mask: Option<Value>) {
    let (true, Some(points)) = (IS_BUILT, &func.points) else {
        return insts.iter().for_each(|&inst| func.move_before(inst, branch));
    };
    let frames = points.point(func.loc(branch)).into_iter().flat_map(|(_, state)| points.frames(state));
    let mut rewrite = Rewrite::new(Certain(frames.flat_map(|state| points.bindings_of(state)).copied().collect()));
    rewrite.may_be_idle = true;
    for &inst in insts {
        let loc = func.loc(inst);
        func.move_before(inst, branch);
        if mask.is_some_and(|mask| is_off_with(func, loc, mask)) {
            func.set_loc(inst, loc);
            rewrite.apply(func, inst);
        }
    }
}

/// Whether no lane is on at a point if none of `mask` is.
fn is_off_with(func: &Func, loc: SourceLoc, mask: Value) -> bool {
    let Some(points) = &func.points else { return false };
    let own_mask = points.point(loc).and_then(|(_, state)| points.value_of(func, points.mask_of(state)?));
    own_mask.is_some_and(|own| when_off(func, own, mask) == WhenOff::Empty)
}
