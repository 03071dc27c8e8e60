//! Narrows with saturation where that changes nothing, because machines pack lanes that way.
//!
//! ```text
//! v1 = ireduce.i8x16 (smin (smax v0, 0), 255)     =>     v1 = narrow_usat (smin (smax v0, 0), 255)
//! ```
//!
//! Folding then drops the clamp, which the saturation repeats.

use super::registers;
use crate::analysis::range::Ranges;
use crate::ir::{Func, Inst, Machine, Node, Op, TypeExt};

/// Rewrites one `ireduce` of a vector, and says whether it did.
pub(super) fn run(func: &mut Func, machine: &Machine, ranges: &Ranges, inst: Inst) -> bool {
    let [mut wide] = func.operands(inst);
    let to = func.ty(func.result(inst));
    // `widths` leaves an extension of what it has narrowed.
    while let Node::ExtS { value } | Node::ExtU { value } = func.node_of(wide)
        && func.ty(value).lane_bits() > to.lane_bits()
    {
        wide = value;
    }
    let from = func.ty(wide);
    // Folding has better things to do with these.
    if matches!(func.op_of(wide), Op::ExtS | Op::ExtU | Op::Narrow | Op::Splat | Op::Vconst(_)) {
        return false;
    }
    let is_clamped = matches!(func.op_of(wide), Op::MinS | Op::MaxS | Op::MinU);
    let is_one_register = registers(machine, from.lane_count(), from.lane_bits()) == 1;
    let is_one_shuffle = from.bytes() <= Machine::BLOCK_BYTES && machine.has(Op::ByteLookup, to, to);
    let truncates_at_once = machine.truncates_pairs || is_one_shuffle || (is_one_register && machine.mask_registers);
    if truncates_at_once && !is_clamped {
        return false;
    }

    let range = ranges.of(func, wide);
    let has = |op| machine.has(op, to, from);
    let takes_two_steps = !is_one_register && !machine.mask_registers && from.lane_bits() == 4 * to.lane_bits();
    let op = if range.fits_unsigned(to) && has(Op::NarrowSatU) {
        Op::NarrowSatU
    } else if range.fits(to) && has(Op::NarrowSatS) {
        Op::NarrowSatS
    } else if takes_two_steps && has(Op::NarrowSatU) {
        // Clearing the high bits once serves both steps.
        wide = func.before(inst).with_constant(Op::And, wide, to.lane_ones());
        Op::NarrowSatU
    } else {
        return false;
    };
    let packed = func.before(inst).op(op, to, &[wide]);
    func.replace(inst, &[packed]);
    true
}
