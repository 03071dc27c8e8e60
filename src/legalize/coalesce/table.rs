//! The plan for loads from a table that fits a few registers: it is loaded whole, and permuted.
//!
//! ```text
//! v1 = gather table, j * 4     =>     v1 = permute (load table), j
//! ```

use super::groups::Group;
use super::remarks::count;
use crate::analysis::bounds::{self, Bounds};
use crate::analysis::lanes::Term;
use crate::ir::types::{I8, I32};
use crate::ir::{Func, Machine, Mem, Op, TypeExt, Value, Values};
use crate::opt::Context;

/// A group that loads element `index * step` of a small variable, plus a constant for each field.
struct LookUp {
    table: Bounds,
    /// The lanes of the vector that holds the table.
    lanes: u32,
    index: Value,
    step: i64,
}

/// Gives each member's value, if the group loads from such a table.
pub(super) fn look_up(func: &mut Func, cx: &mut Context, group: &Group) -> Option<Values> {
    let LookUp { table, lanes, index, step } = recognize(func, cx, group)?;
    let ty = group.fields[0].ty;
    let mut b = func.before(group.anchor());
    let elements = b.op(Op::LoadPart(Mem::default(), table.size as u16), ty.lanes(lanes), &[table.object]);
    // A table of bytes is small enough for bytes to number its lanes.
    let index = if ty.lane_type() == I8 { b.resize(Op::ExtU, I8, index) } else { index };
    let scaled = b.with_constant(Op::Mul, index, step as u64);
    let mut values = Values::new();
    for field in &group.fields {
        let first_element = table.offset.wrapping_add(field.offset) / field.size();
        let chosen = b.with_constant(Op::Add, scaled, first_element as u64);
        let value = b.op(Op::Permute, ty, &[elements, chosen]);
        values.push(b.bitcast(field.ty, value));
    }
    cx.remark(b.loc, || format!("turned {} into a look-up in registers", count(group.members.len(), "gather")));
    Some(values)
}

fn recognize(func: &Func, cx: &Context, group: &Group) -> Option<LookUp> {
    let (machine, ty) = (cx.machine, group.fields[0].ty);
    let is_bytes = ty.lane_type() == I8;
    if !group.is_load || !machine.has(if is_bytes { Op::ByteLookup } else { Op::Permute }, ty, ty) {
        return None;
    }
    let (table, address) = (bounds::of(func, cx.module, &group.address)?, group.address.exact());
    let Term { value: index, factor, .. } = address.sole_varying_term(func)?;
    let has_only_that_index =
        address.lanes.is_empty() && !table.has_uniform_term && (is_bytes || func.ty(index).lane_type() == I32);

    let (element, register) = (i64::from(ty.lane_bytes()), i64::from(machine.vector_bytes));
    let is_whole_elements = |bytes: i64| bytes % element == 0;
    let reads_elements = is_whole_elements(table.size)
        && is_whole_elements(factor)
        && group
            .fields
            .iter()
            .all(|field| field.size() == element && is_whole_elements(table.offset.wrapping_add(field.offset)));
    // Each block of a table of bytes takes about as long as two lanes take to load one by one.
    let block = i64::from(Machine::BLOCK_BYTES);
    let (least, most) =
        if is_bytes { (block, block * i64::from(ty.lane_count() / 2).min(16)) } else { (register, 2 * register) };
    if !has_only_that_index || !reads_elements || table.size > most {
        return None;
    }
    let lanes = ((table.size.max(least) / element) as u32).next_power_of_two();
    Some(LookUp { table, lanes, index, step: factor / element })
}
