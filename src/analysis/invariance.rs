//! Whether a value is the same on every trip of a loop.

use crate::ir::{Func, Loop, Loops, Value};

/// How many operations inside the loop a value is followed back through.
const MOST_DEPTH: u32 = 6;

/// Whether a value is defined outside a loop, or is computed inside it from such values alone.
pub(crate) fn is_invariant(func: &Func, loops: &Loops, this: Loop, value: Value) -> bool {
    search(func, loops, this, value, MOST_DEPTH)
}

fn search(func: &Func, loops: &Loops, this: Loop, value: Value, depth: u32) -> bool {
    if !loops.contains(this, func.def_block(value)) {
        return true;
    }
    let (op, args) = func.view(value);
    depth > 0 && op.is_pure() && args.iter().all(|&arg| search(func, loops, this, arg, depth - 1))
}
