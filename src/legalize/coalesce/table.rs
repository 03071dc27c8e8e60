//! The plan for loads from a table that fits two registers: it is loaded whole, and permuted.
//!
//! ```text
//! v1 = gather table, j * 4     =>     v1 = permute (load table), j
//! ```

use super::groups::{Field, Group};
use super::remarks::count;
use crate::analysis::bounds;
use crate::analysis::lanes::Term;
use crate::ir::types::I32;
use crate::ir::{Func, Mem, Op, TypeExt, Values};
use crate::opt::Context;

/// Gives each member's value, if the group loads from such a table.
pub(super) fn look_up(func: &mut Func, cx: &mut Context, group: &Group) -> Option<Values> {
    let (machine, ty) = (cx.machine, group.fields[0].ty);
    let (bounds, address) = (bounds::of(func, cx.module, &group.address)?, group.address.exact());
    let Term { value: index, factor, .. } = address.sole_varying_term(func)?;
    if !group.is_load || !address.lanes.is_empty() || func.ty(index).lane_type() != I32 {
        return None;
    }
    let (size, unit) = (bounds.size, i64::from(ty.lane_bytes()));
    let lanes = (size as u64 / unit as u64).next_power_of_two().max(u64::from(machine.vector_bytes) / unit as u64);
    let fits = |field: &Field| field.size() == unit && bounds.offset.wrapping_add(field.offset) % unit == 0;
    let is_small = lanes * unit as u64 <= 2 * u64::from(machine.vector_bytes) && size % unit == 0;
    if !is_small
        || factor % unit != 0
        || !group.fields.iter().all(fits)
        || bounds.has_uniform_term
        || !machine.has(Op::Permute, ty, ty)
    {
        return None;
    }
    let mut b = func.before(group.place());
    let table = b.op(Op::LoadPart(Mem::default(), size as u16), ty.lanes(lanes as u32), &[bounds.object]);
    let scaled = b.with_constant(Op::Mul, index, (factor / unit) as u64);
    let field = |field: &Field| {
        let lanes = b.with_constant(Op::Add, scaled, (bounds.offset.wrapping_add(field.offset) / unit) as u64);
        let value = b.op(Op::Permute, ty, &[table, lanes]);
        b.bitcast(field.ty, value)
    };
    let values = group.fields.iter().map(field).collect();
    cx.remark(b.loc, || format!("turned {} into a look-up in registers", count(group.members.len(), "gather")));
    Some(values)
}
