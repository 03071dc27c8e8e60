//! Prices the ways of making a group's accesses, and picks the cheapest.

use super::dense::Dense;
use super::groups::{Field, Group};
use super::masked::Masked;
use super::runs::Runs;
use super::words::{self, Reach};
use crate::ir::{Func, Machine, Mem, Op};

pub(super) enum Plan {
    Dense(Dense),
    Masked(Masked),
    Runs(Runs),
    Hardware,
    Loop,
}

pub(super) struct PricedPlan {
    pub(super) plan: Plan,
    /// In the units of the machine's costs.
    pub(super) cost: u32,
    /// What it moves: the group's fields, or wider words that hold them.
    pub(super) fields: Vec<Field>,
}

/// `safe` says which lanes may make their accesses even if they are off. Code that rarely runs gets the smallest plan.
pub(super) fn cheapest(func: &mut Func, machine: &Machine, group: &Group, safe: &[bool], is_cold: bool) -> PricedPlan {
    let may_reorder_fields = group.is_load || group.lanes_keep_apart(func);
    let fields = if group.is_load {
        words::cover(&group.fields, Reach::Inside)
    } else if may_reorder_fields {
        words::pack(&mut func.before(group.anchor()), &group.fields)
    } else {
        group.fields.clone()
    };
    let unsafe_lanes = safe.iter().filter(|&&is_safe| !is_safe).count() as u32;
    let hardware = hardware(machine, group, &fields);
    let has_constant_offsets = !group.address.has_varying_term(func);
    let masked = if has_constant_offsets && unsafe_lanes > 0 { masked(machine, group) } else { None };
    // The other plans keep a mask's bits in one word.
    if unsafe_lanes > 0 && (is_cold || group.lanes() > u64::BITS) {
        let compact = [masked, hardware].into_iter().flatten().min_by_key(|priced| priced.cost);
        return compact.unwrap_or_else(|| smallest(machine, group, fields));
    }
    let dense = if has_constant_offsets && unsafe_lanes == 0 { dense(machine, group, &fields) } else { None };

    let runs = Runs::new(machine, group.is_load, &fields, may_reorder_fields);
    // Repeating a lane that is on costs as much as sending four to scratch memory.
    let repeats = !has_constant_offsets && can_repeat_a_lane(func, group, &fields);
    let redirected = if repeats { unsafe_lanes.min(4) } else { unsafe_lanes };
    let cost = runs.cost + lane_address_cost(machine, group, has_constant_offsets, redirected);
    let runs = Some(PricedPlan { plan: Plan::Runs(runs), cost, fields });
    [dense, runs, masked, hardware]
        .into_iter()
        .flatten()
        .min_by_key(|priced| priced.cost)
        .expect("runs are always possible")
}

/// The plan for code that almost never runs.
pub(super) fn smallest(machine: &Machine, group: &Group, fields: Vec<Field>) -> PricedPlan {
    hardware(machine, group, &fields).unwrap_or(PricedPlan {
        plan: Plan::Loop,
        cost: hardware_cost(machine, group, &fields),
        fields,
    })
}

fn masked(machine: &Machine, group: &Group) -> Option<PricedPlan> {
    let fields = words::distinct(&group.fields);
    let masked = Masked::new(machine, group, &fields)?;
    Some(PricedPlan { cost: masked.cost, plan: Plan::Masked(masked), fields })
}

/// Whether the lanes that are off should repeat one that is on. A store has to repeat each of its values too.
pub(super) fn can_repeat_a_lane(func: &Func, group: &Group, fields: &[Field]) -> bool {
    let is_worthwhile = || func.constant_lanes(group.mask).is_none() && fields.len() < group.lanes() as usize / 2;
    group.some_active && (group.is_load || is_worthwhile())
}

fn hardware(machine: &Machine, group: &Group, fields: &[Field]) -> Option<PricedPlan> {
    let op = if group.is_load { Op::Gather(Mem::default(), 1) } else { Op::Scatter(Mem::default(), 1) };
    let exists = fields.iter().all(|field| machine.has(op, field.ty, field.ty));
    exists.then(|| PricedPlan {
        plan: Plan::Hardware,
        cost: hardware_cost(machine, group, fields),
        fields: fields.to_vec(),
    })
}

fn hardware_cost(machine: &Machine, group: &Group, fields: &[Field]) -> u32 {
    let per_lane = if group.is_load { machine.costs.gather_lane } else { machine.costs.scatter_lane };
    fields.len() as u32 * group.lanes() * per_lane
}

fn dense(machine: &Machine, group: &Group, packed: &[Field]) -> Option<PricedPlan> {
    let offsets = group.lane_offsets();
    // Narrow fields are loaded as 32-bit words if those hardly overlap, and fill two registers at most.
    let words_suit =
        offsets.windows(2).all(|pair| pair[0].abs_diff(pair[1]) >= 3) && group.lanes() * 4 <= 2 * machine.vector_bytes;
    let fields = match group.is_load {
        true if words_suit => words::cover(&group.fields, Reach::Beyond),
        true => words::distinct(&group.fields),
        false => packed.to_vec(),
    };
    let dense = Dense::best(machine, group.is_load, &offsets, &fields)?;
    Some(PricedPlan { cost: dense.cost, plan: Plan::Dense(dense), fields })
}

/// What it takes to give each lane a scalar address, and to keep so many lanes away from theirs when they are off.
fn lane_address_cost(machine: &Machine, group: &Group, has_constant_offsets: bool, redirected: u32) -> u32 {
    let costs = &machine.costs;
    let reading_indices = if has_constant_offsets { 0 } else { costs.store + group.lanes() * costs.load };
    reading_indices + redirected * costs.lane_move / 2
}
