//! The plan for lanes that each have an address of their own: a short access a lane, and a transpose.
//!
//! Neighbouring fields form a *run* of up to 16 bytes, which one access moves. A register, or *row*, holds the runs
//! of several lanes, placed so that the shuffles between rows and fields stay inside 16-byte blocks. For the run
//! `x y z w` of 8 lanes:
//!
//! ```text
//! rows:    [x0 y0 z0 w0 | x4 y4 z4 w4]  [x1 y1 z1 w1 | x5 y5 z5 w5]  and two more
//! fields:  [x0 x1 x2 x3 | x4 x5 x6 x7]  [y0 y1 y2 y3 | y4 y5 y6 y7]  and two more
//! ```

use super::addresses::LaneAddresses;
use super::groups::Field;
use super::remarks::Tally;
use super::{Emitted, Start};
use crate::ir::{Builder, Machine, Op, Type, TypeExt, Value, types};
use crate::legalize::shuffles::{Lane, Plan, Wanted, concat_pairs};
use smallvec::{SmallVec, smallvec};
use std::ops::Range;

const BLOCK: u32 = Machine::BLOCK_BYTES;

/// For each element of a run, the number of its field. A load may have elements that no field needs.
type Elements = SmallVec<[Option<usize>; 4]>;

struct Run {
    offset: i64,
    bytes: u32,
    elements: Elements,
    /// The type of its fields.
    ty: Type,
    /// From rows to fields for a load, and the other way for a store. There is one row for each element.
    transpose: Plan,
}

pub(super) struct Runs {
    pub(super) cost: u32,
    runs: Vec<Run>,
    register_bytes: u32,
}

impl Run {
    fn new(is_load: bool, first: &Field, elements: Elements) -> Self {
        let Field { offset, ty, .. } = *first;
        let (length, block_lanes) = (elements.len(), (BLOCK / ty.lane_bytes()) as usize);
        let runs_per_block = block_lanes / length;
        let source = |register: usize, lane: usize| Some(Lane { register: register as u32, lane: lane as u16 });
        let field = |element: usize| {
            (0..block_lanes)
                .map(|lane| source(lane / runs_per_block, lane % runs_per_block * length + element))
                .collect()
        };
        let row =
            |row: usize| (0..block_lanes).map(|at| source(at % length, row * runs_per_block + at / length)).collect();
        let outputs: Vec<Wanted> = if is_load {
            (0..length).filter(|&element| elements[element].is_some()).map(field).collect()
        } else {
            (0..length).map(row).collect()
        };
        let transpose = Plan::new(length, block_lanes, &outputs);
        Self { offset, bytes: ty.lane_bytes() * length as u32, elements, ty, transpose }
    }

    fn fields(&self) -> impl Iterator<Item = usize> + '_ {
        self.elements.iter().flatten().copied()
    }

    /// The lanes of the gang whose runs a row holds, in order, among the `count` lanes from `first` on.
    fn lanes_of_row(&self, first: u32, count: u32, row: usize) -> Vec<usize> {
        let block_lanes = (BLOCK / self.ty.lane_bytes()).min(count);
        let runs_per_block = block_lanes / self.elements.len() as u32;
        let mut lanes = Vec::new();
        for block_start in (first..first + count).step_by(block_lanes as usize) {
            let start = block_start + row as u32 * runs_per_block;
            lanes.extend(start as usize..(start + runs_per_block) as usize);
        }
        lanes
    }

    /// The type in which one lane's run is loaded or stored.
    fn access_type(&self) -> Type {
        match self.bytes {
            BLOCK => self.ty.lanes(self.elements.len() as u32),
            8 if self.ty.lane_bits() == 32 => types::F64,
            _ => self.ty.lane_type(),
        }
    }

    fn transpose(&self, b: &mut Builder, registers: Vec<Value>) -> Vec<Value> {
        if registers.len() == 1 { registers } else { self.transpose.emit(b, &registers) }
    }

    /// The run at a position of a row.
    fn extract(&self, b: &mut Builder, row: Value, position: u32) -> Value {
        if self.bytes == BLOCK {
            return b.part(row, self.elements.len() as u32, position);
        }
        let (block_bytes, runs_per_block) = (BLOCK.min(b.ty(row).bytes()), BLOCK / self.bytes);
        let block = b.part(row, block_bytes / self.ty.lane_bytes(), position / runs_per_block);
        let runs = b.bitcast(self.access_type().lanes(block_bytes / self.bytes), block);
        b.extract(runs, position % runs_per_block)
    }

    fn cost(&self, machine: &Machine, is_load: bool) -> u32 {
        let costs = &machine.costs;
        // What is loaded must be put in its place in a row, and what is stored must be taken from there.
        let per_lane = match (is_load, self.bytes) {
            (true, 16) => costs.load + costs.shuffle / 4,
            (true, 4 | 8) if machine.vector_bytes > BLOCK => costs.load + costs.shuffle / 2,
            (true, _) => costs.load + costs.shuffle,
            (false, 16) => costs.store,
            (false, _) => costs.store + costs.shuffle,
        };
        let registers = self.ty.bytes().div_ceil(machine.vector_bytes);
        self.ty.lane_count() * per_lane + registers * self.transpose.cost(machine, self.ty.lane_bytes())
    }
}

/// The run of `length` elements that starts with the field `first`, if it is safe and over half of it is needed.
fn run_from(fields: &[Field], first: usize, length: i64, is_load: bool) -> Option<Elements> {
    let (start, size) = (fields[first].offset, fields[first].size());
    let end = start + length * size;
    let inside = fields[first..].iter().take_while(|field| field.size() == size && field.end() <= end).count();
    let field_at = |element: i64| (first..first + inside).find(|&field| fields[field].offset == start + element * size);
    let elements: Elements = (0..length).map(field_at).collect();
    let needed = elements.iter().flatten().count();
    let is_safe = if is_load {
        // It may read a gap, if the lane reads something at the end of the run or soon after.
        let ends_soon_after = |field: &Field| field.offset < start + 2 * i64::from(BLOCK) && field.end() >= end;
        elements[elements.len() - 1].is_some() || fields.get(first + inside).is_some_and(ends_soon_after)
    } else {
        needed == elements.len()
    };
    (is_safe && needed == inside && 2 * needed > elements.len()).then_some(elements)
}

impl Runs {
    /// With `may_merge`, `fields` are in order of offset, and neighbours share a run.
    pub(super) fn new(machine: &Machine, is_load: bool, fields: &[Field], may_merge: bool) -> Self {
        let mut runs = Vec::new();
        let mut next = 0;
        while let Some(first) = fields.get(next) {
            let can_transpose = may_merge && first.size() >= 4 && first.ty.bytes() >= BLOCK;
            let mut lengths =
                [4, 2].into_iter().filter(|length| can_transpose && length * first.size() <= BLOCK.into());
            let elements = lengths.find_map(|length| run_from(fields, next, length, is_load));
            let run = Run::new(is_load, first, elements.unwrap_or(smallvec![Some(next)]));
            next += run.fields().count();
            runs.push(run);
        }
        Self {
            cost: runs.iter().map(|run| run.cost(machine, is_load)).sum(),
            runs,
            register_bytes: machine.vector_bytes,
        }
    }

    /// How many lanes of a run's field one register holds.
    fn register_lanes(&self, run: &Run) -> u32 {
        run.ty.lane_count().min(self.register_bytes / run.ty.lane_bytes())
    }

    pub(super) fn load(&self, b: &mut Builder, addresses: &mut LaneAddresses, fields: &[Field]) -> Emitted {
        let mut emitted = Emitted::default();
        let mut pieces: Vec<Vec<Value>> = vec![Vec::new(); fields.len()];
        for run in &self.runs {
            let (count, ty) = (self.register_lanes(run), run.access_type());
            let mut load_lane = |b: &mut Builder, lane: usize| {
                let Start { base, mem } = addresses.get(b, lane);
                let loaded = b.op(Op::Load(mem.advanced(run.offset as i32)), ty, &[base]);
                emitted.tally.add(run.elements.len() as u32);
                if fields.len() == 1 {
                    emitted.scalars.push(loaded);
                }
                loaded
            };
            for first in (0..run.ty.lane_count()).step_by(count as usize) {
                let mut rows = Vec::new();
                for row in 0..run.elements.len() {
                    let row = self.assemble(b, ty, &run.lanes_of_row(first, count, row), &mut load_lane);
                    rows.push(b.bitcast(run.ty.lanes(count), row));
                }
                for (field, piece) in run.fields().zip(run.transpose(b, rows)) {
                    pieces[field].push(piece);
                }
            }
        }
        for (field, pieces) in fields.iter().zip(pieces) {
            let whole = b.concat(&pieces);
            emitted.values.push(b.bitcast(field.ty, whole));
        }
        emitted
    }

    /// A row, from a block or a scalar of type `ty` that is loaded for each of `lanes`.
    fn assemble(
        &self,
        b: &mut Builder,
        ty: Type,
        lanes: &[usize],
        mut load: impl FnMut(&mut Builder, usize) -> Value,
    ) -> Value {
        if ty.is_vector() {
            let blocks = lanes.iter().map(|&lane| load(b, lane)).collect();
            return concat_pairs(b, blocks);
        }
        // A machine with wide registers broadcasts from memory for free, and blends on any port.
        let uses_blends = self.register_bytes > BLOCK && ty.bytes() >= 4;
        let part_bytes = if uses_blends { 2 * BLOCK } else { BLOCK };
        let count = (part_bytes / ty.bytes()).min(lanes.len() as u32) as u16;
        let part_type = ty.lanes(count.into());
        let mut parts = Vec::new();
        for lanes in lanes.chunks(count.into()) {
            let mut scalar = |b: &mut Builder, position: u16| load(b, lanes[usize::from(position)]);
            if uses_blends {
                parts.push(blend_tree(b, part_type, 0..count, &mut scalar));
                continue;
            }
            let mut part = b.undef(part_type);
            for position in 0..count {
                let scalar = scalar(b, position);
                part = b.binary(Op::Insert(position as u8), part, scalar);
            }
            parts.push(part);
        }
        concat_pairs(b, parts)
    }

    /// Stores `fields` run by run, and each from the lowest lane to the highest, as scatters would. If the lanes keep
    /// apart, it goes lane by lane instead, which fills cache lines in order.
    pub(super) fn store(
        &self,
        b: &mut Builder,
        addresses: &mut LaneAddresses,
        fields: &[Field],
        lanes_keep_apart: bool,
    ) -> Emitted {
        struct Store {
            run: usize,
            lane: usize,
            row: Value,
            position: u32,
        }
        let mut stores = Vec::new();
        for (number, run) in self.runs.iter().enumerate() {
            let count = self.register_lanes(run);
            let values: Vec<Value> = run.fields().map(|field| b.bitcast(run.ty, fields[field].value)).collect();
            for register in 0..run.ty.lane_count() / count {
                let pieces = values.iter().map(|&value| b.part(value, count, register)).collect();
                for (index, row) in run.transpose(b, pieces).into_iter().enumerate() {
                    let lanes = run.lanes_of_row(register * count, count, index).into_iter().zip(0..);
                    stores.extend(lanes.map(|(lane, position)| Store { run: number, lane, row, position }));
                }
            }
        }
        stores.sort_by_key(|store| if lanes_keep_apart { (store.lane, store.run) } else { (store.run, store.lane) });
        let mut tally = Tally::default();
        for Store { run, lane, row, position } in stores {
            let run = &self.runs[run];
            let value = run.extract(b, row, position);
            let Start { base, mem } = addresses.get(b, lane);
            b.effect(Op::Store(mem.advanced(run.offset as i32)), &[value, base]);
            tally.add(run.elements.len() as u32);
        }
        Emitted { tally, ..Emitted::default() }
    }
}

/// A vector with a scalar at each of some positions. Halves are blended, so that no lane waits for all the others.
fn blend_tree(
    b: &mut Builder,
    ty: Type,
    positions: Range<u16>,
    scalar: &mut impl FnMut(&mut Builder, u16) -> Value,
) -> Value {
    if positions.len() == 1 {
        let scalar = scalar(b, positions.start);
        return b.splat(ty, scalar);
    }
    let (middle, count) = (positions.start.midpoint(positions.end), ty.lane_count() as u16);
    let low = blend_tree(b, ty, positions.start..middle, scalar);
    let high = blend_tree(b, ty, middle..positions.end, scalar);
    let blend: SmallVec<[u16; 8]> =
        (0..count).map(|at| if (middle..positions.end).contains(&at) { count + at } else { at }).collect();
    b.shuffle(low, high, &blend)
}
