//! The plan for lanes at constant offsets of which some may be off: one masked access of all their bytes.
//!
//! Each element of memory takes the mask of the lane that it belongs to. For `x` and `y` of four points:
//!
//! ```text
//! v1 = masked_load p, [m0 m0 m1 m1 m2 m2 m3 m3];  x = shuffle v1, [0 2 4 6];  y = shuffle v1, [1 3 5 7]
//! ```

use super::groups::{Field, Group};
use super::remarks::Tally;
use super::{Emitted, Start};
use crate::ir::{ANY_LANE, Builder, IntCC, MOST_LANES, Machine, Mem, Op, Type, TypeExt, Value};

/// How many times as many elements as the fields have may be covered.
const MOST_SPARSENESS: usize = 4;

#[derive(Clone, Copy)]
struct Owner {
    field: u16,
    lane: u16,
}

pub(super) struct Masked {
    pub(super) cost: u32,
    /// The offset of the first element.
    offset: i64,
    /// Of the whole access.
    ty: Type,
    /// Whose each element is, if it is anyone's.
    owners: Vec<Option<Owner>>,
}

impl Masked {
    /// Gives `None` unless the fields have one size, and no two lanes share an element.
    pub(super) fn new(machine: &Machine, group: &Group, fields: &[Field]) -> Option<Self> {
        let (extent, size, lanes) = (group.extent(), fields[0].size(), group.lanes() as usize);
        let count = usize::try_from(extent.end.checked_sub(extent.start)? / size).ok()?;
        let most = (MOST_SPARSENESS * lanes * fields.len()).min(MOST_LANES as usize);
        if count > most || count < 2 || lanes * fields.len() > MOST_LANES as usize {
            return None;
        }
        let ty = fields[0].ty.lanes(count.next_power_of_two() as u32);
        let op = if group.is_load { Op::MaskedLoad(Mem::default()) } else { Op::MaskedStore(Mem::default()) };
        let mut owners = vec![None; ty.lane_count() as usize];
        for (field, number) in fields.iter().zip(0..) {
            for (lane_offset, lane) in group.lane_offsets().into_iter().zip(0..) {
                let bytes = lane_offset + field.offset - extent.start;
                let is_element = field.size() == size && bytes % size == 0;
                if !is_element || owners[(bytes / size) as usize].replace(Owner { field: number, lane }).is_some() {
                    return None;
                }
            }
        }
        let costs = &machine.costs;
        let registers = (count as u32 * size as u32).div_ceil(machine.vector_bytes);
        let access = if group.is_load { 2 * costs.load } else { costs.masked_store };
        let cost = registers * (costs.permute + access + fields.len() as u32 * (costs.permute + costs.shuffle));
        machine.has(op, ty, ty).then_some(Self { cost, offset: extent.start, ty, owners })
    }

    /// A register's worth of elements at a time, so that none is made which no lane owns.
    fn parts(&self, machine: &Machine) -> (Type, impl Iterator<Item = (i32, &[Option<Owner>])>) {
        let part = self.ty.lanes(self.ty.lane_count().min(machine.vector_bytes / self.ty.lane_bytes()));
        let offsets = (self.offset as i32..).step_by(part.bytes() as usize);
        (part, offsets.zip(self.owners.chunks(part.lane_count() as usize)))
    }

    pub(super) fn emit(
        &self,
        b: &mut Builder,
        machine: &Machine,
        group: &Group,
        start: Start,
        fields: &[Field],
    ) -> Emitted {
        let (field_type, lanes) = (self.ty.lanes(group.lanes()), group.lanes() as u16);
        let [ones, zeros] = [u64::MAX, 0].map(|bits| b.constant(field_type.as_int(), bits));
        let mask_lanes = b.select(group.mask, ones, zeros);
        let stored = (!group.is_load).then(|| concatenate(b, field_type, fields));
        let (part, parts) = self.parts(machine);
        let (mut loaded, mut tally) = (Vec::new(), Tally::default());
        for (offset, owners) in parts {
            let undefined = b.undef(part);
            if owners.iter().all(Option::is_none) {
                loaded.push(undefined);
                continue;
            }
            let pattern: Vec<u16> = owners.iter().map(|owner| owner.map_or(lanes, |owner| owner.lane)).collect();
            let (spread, none) = (b.shuffle(mask_lanes, zeros, &pattern), b.constant(part.as_int(), 0));
            let (mask, mem) = (b.icmp(IntCC::SignedLessThan, spread, none), start.mem.advanced(offset));
            if let Some(stored) = stored {
                let source = |owner: &Option<Owner>| owner.map_or(ANY_LANE, |owner| owner.field * lanes + owner.lane);
                let value = b.shuffle(stored, stored, &owners.iter().map(source).collect::<Vec<_>>());
                b.effect(Op::MaskedStore(mem), &[value, start.base, mask]);
            } else {
                loaded.push(b.op(Op::MaskedLoad(mem), part, &[start.base, mask, undefined]));
            }
            tally.add(part.lane_count());
        }
        let values = if group.is_load { self.take_fields(b, &loaded, fields) } else { Vec::new() };
        Emitted { values, tally, ..Emitted::default() }
    }

    fn take_fields(&self, b: &mut Builder, parts: &[Value], fields: &[Field]) -> Vec<Value> {
        let mut patterns = vec![vec![ANY_LANE; fields[0].ty.lane_count() as usize]; fields.len()];
        for (owner, element) in self.owners.iter().zip(0..) {
            if let Some(Owner { field, lane }) = *owner {
                patterns[usize::from(field)][usize::from(lane)] = element;
            }
        }
        let elements = b.concat(parts);
        let take = |(field, pattern): (&Field, Vec<u16>)| {
            let value = b.shuffle(elements, elements, &pattern);
            b.bitcast(field.ty, value)
        };
        fields.iter().zip(patterns).map(take).collect()
    }
}

/// The fields' values end to end, as lanes of one type.
fn concatenate(b: &mut Builder, ty: Type, fields: &[Field]) -> Value {
    let mut values: Vec<Value> = fields.iter().map(|field| b.bitcast(ty, field.value)).collect();
    values.resize(fields.len().next_power_of_two(), b.undef(ty));
    b.concat(&values)
}
