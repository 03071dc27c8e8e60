//! The plan for lanes that each have an address of their own: a short access a lane, and a transpose.
//!
//! Neighbouring fields form a *run* of up to 16 bytes. A register, or *row*, holds the runs of
//! several lanes, placed so that the shuffles between rows and fields stay inside blocks.

use super::Emitted;
use super::addresses::LaneAddresses;
use super::groups::Field;
use super::remarks::Tally;
use crate::ir::{Builder, Machine, Op, Type, TypeExt, Value, types};
use crate::legalize::shuffles::{Lane, Plan, Wanted, concat_pairs};
use smallvec::SmallVec;

const BLOCK: u32 = Machine::BLOCK_BYTES;

struct Run {
    offset: i64,
    bytes: u32,
    /// The field in each place of the run. A load may have places that no field needs.
    places: SmallVec<[Option<usize>; 4]>,
    /// The type of its fields.
    ty: Type,
    plan: Plan,
}

pub(super) struct Runs {
    pub(super) cost: u32,
    runs: Vec<Run>,
    register: u32,
}

impl Run {
    fn new(is_load: bool, offset: i64, ty: Type, places: SmallVec<[Option<usize>; 4]>) -> Self {
        let (count, per_block) = (places.len(), (BLOCK / ty.lane_bytes()) as usize);
        let per_row = per_block / count;
        let lane = |register: usize, lane: usize| Some(Lane { register: register as u32, lane: lane as u16 });
        let field = |place: usize| (0..per_block).map(|at| lane(at / per_row, at % per_row * count + place)).collect();
        let row = |row: usize| (0..per_block).map(|at| lane(at % count, row * per_row + at / count)).collect();
        let outputs: Vec<Wanted> = match is_load {
            true => (0..count).filter(|&place| places[place].is_some()).map(field).collect(),
            false => (0..count).map(row).collect(),
        };
        Self { offset, bytes: ty.lane_bytes() * count as u32, ty, plan: Plan::new(count, per_block, &outputs), places }
    }

    /// The lanes of the gang that a row holds, in order, for a register of fields from lane `first` on.
    fn lanes_of_row(&self, first: u32, lanes: u32, row: usize) -> impl Iterator<Item = usize> + use<> {
        let per_block = (BLOCK / self.ty.lane_bytes()).min(lanes);
        let per_row = per_block / self.places.len() as u32;
        let block = move |start: u32| (0..per_row).map(move |at| (first + start + row as u32 * per_row + at) as usize);
        (0..lanes).step_by(per_block as usize).flat_map(block)
    }

    /// What one lane moves, if it is less than a block.
    fn scalar(&self) -> Type {
        match self.bytes {
            8 if self.ty.lane_bits() == 32 => types::F64,
            _ => self.ty.lane_type(),
        }
    }
}

impl Runs {
    /// With `merge`, `fields` are in order of offset, and neighbours share a run.
    pub(super) fn new(machine: &Machine, is_load: bool, fields: &[Field], merge: bool) -> Self {
        let mut runs = Vec::new();
        let mut next = 0;
        while let Some(first) = fields.get(next) {
            let size = first.size();
            // A run starts and ends with a field, so it touches nothing outside what is accessed.
            let run_of = |count: i64| {
                let is_inside = |field: &&Field| field.size() == size && field.end() <= first.offset + count * size;
                let inside = fields[next..].iter().take_while(is_inside).count();
                let at = |place: i64| {
                    (next..next + inside).find(|&field| fields[field].offset == first.offset + place * size)
                };
                let places: SmallVec<[Option<usize>; 4]> = (0..count).map(at).collect();
                let used = places.iter().flatten().count();
                let is_covered = if is_load {
                    places.last()?.is_some()
                        || fields.get(next + inside).is_some_and(|field| {
                            field.offset < first.offset + 2 * i64::from(BLOCK)
                                && field.end() >= first.offset + count * size
                        })
                } else {
                    used == places.len()
                };
                (used == inside && is_covered && 2 * used > places.len()).then_some(places)
            };
            let merges = merge && size >= 4 && first.ty.bytes() >= BLOCK;
            let counts = [4, 2].into_iter().filter(|count| merges && count * size <= BLOCK.into());
            let places = counts.into_iter().find_map(run_of).unwrap_or(SmallVec::from_slice(&[Some(next)]));
            next += places.iter().flatten().count();
            runs.push(Run::new(is_load, first.offset, first.ty, places));
        }
        let (costs, lanes) = (&machine.costs, fields[0].ty.lane_count());
        let cost = |run: &Run| {
            let each = match (is_load, run.bytes) {
                (true, 16) => costs.load + costs.shuffle / 4,
                (true, 4 | 8) if machine.vector_bytes > BLOCK => costs.load + costs.shuffle / 2,
                (true, _) => costs.load + costs.shuffle,
                (false, 16) => costs.store,
                (false, _) => costs.store + costs.shuffle,
            };
            lanes * each + run.plan.cost(machine, run.ty.lane_bytes()) * run.ty.bytes().div_ceil(machine.vector_bytes)
        };
        Self { cost: runs.iter().map(cost).sum(), runs, register: machine.vector_bytes }
    }

    /// Loads `fields`.
    pub(super) fn load(&self, b: &mut Builder, addresses: &mut LaneAddresses, fields: &[Field]) -> Emitted {
        let mut tally = Tally::default();
        let mut scalars = Vec::new();
        let mut pieces: Vec<Vec<Value>> = vec![Vec::new(); fields.len()];
        for run in &self.runs {
            let lanes = run.ty.lane_count().min(self.register / run.ty.lane_bytes());
            for first in (0..run.ty.lane_count()).step_by(lanes as usize) {
                let mut row = |row: usize| {
                    let ty = if run.bytes == BLOCK { run.ty.lanes(run.places.len() as u32) } else { run.scalar() };
                    let order: Vec<usize> = run.lanes_of_row(first, lanes, row).collect();
                    let row = self.assemble(b, ty, &order, |b, lane| {
                        let (address, mem) = addresses.get(b, lane);
                        let loaded = b.op(Op::Load(mem.advanced(run.offset as i32)), ty, &[address]);
                        tally.add(run.places.len() as u32);
                        scalars.extend(Some(loaded).filter(|_| fields.len() == 1));
                        loaded
                    });
                    b.bitcast(run.ty.lanes(lanes), row)
                };
                let rows: Vec<Value> = (0..run.places.len()).map(&mut row).collect();
                let outputs = if rows.len() == 1 { rows } else { run.plan.emit(b, &rows) };
                run.places.iter().flatten().zip(outputs).for_each(|(&field, output)| pieces[field].push(output));
            }
        }
        let whole = |(field, pieces): (&Field, Vec<Value>)| {
            let value = b.concat(&pieces);
            b.bitcast(field.ty, value)
        };
        Emitted { values: fields.iter().zip(pieces).map(whole).collect(), scalars, tally }
    }

    /// One register from a block or a scalar of type `ty` that is loaded for each lane in `order`.
    fn assemble(
        &self,
        b: &mut Builder,
        ty: Type,
        order: &[usize],
        mut load: impl FnMut(&mut Builder, usize) -> Value,
    ) -> Value {
        if ty.is_vector() {
            let blocks = order.iter().map(|&lane| load(b, lane)).collect();
            return concat_pairs(b, blocks);
        }
        // A machine with wide registers broadcasts from memory for free, and blends on any port.
        let blends = self.register > BLOCK && ty.bytes() >= 4;
        let lanes = (if blends { 2 * BLOCK } else { BLOCK } / ty.bytes()).min(order.len() as u32);
        let part = |order: &[usize]| {
            let mut vector = b.undef(ty.lanes(lanes));
            for (&source, lane) in order.iter().zip(0..) {
                let scalar = load(b, source);
                vector = match blends {
                    true if lane == 0 => b.splat(ty.lanes(lanes), scalar),
                    true => {
                        let splat = b.splat(ty.lanes(lanes), scalar);
                        let pattern: SmallVec<[u16; 8]> =
                            (0..lanes as u16).map(|at| if at == lane { at + lanes as u16 } else { at }).collect();
                        b.shuffle(vector, splat, &pattern)
                    }
                    false => b.binary(Op::Insert(lane as u8), vector, scalar),
                };
            }
            vector
        };
        let parts = order.chunks(lanes as usize).map(part).collect();
        concat_pairs(b, parts)
    }

    /// Stores `fields`, run by run, and each from the lowest lane to the highest. Where lanes
    /// `keep_apart`, it goes lane by lane instead, which fills cache lines in order.
    pub(super) fn store(
        &self,
        b: &mut Builder,
        addresses: &mut LaneAddresses,
        fields: &[Field],
        keep_apart: bool,
    ) -> Emitted {
        let mut tally = Tally::default();
        let mut stores = Vec::new();
        for (run, order) in self.runs.iter().zip(0..) {
            let lanes = run.ty.lane_count().min(self.register / run.ty.lane_bytes());
            let values: Vec<Value> =
                run.places.iter().flatten().map(|&field| b.bitcast(run.ty, fields[field].value)).collect();
            for register in 0..run.ty.lane_count() / lanes {
                let sources: Vec<Value> = values.iter().map(|&value| b.part(value, lanes, register)).collect();
                let rows = if sources.len() == 1 { sources } else { run.plan.emit(b, &sources) };
                for (index, row) in rows.into_iter().enumerate() {
                    for (lane, place) in run.lanes_of_row(register * lanes, lanes, index).zip(0..) {
                        stores.push((if keep_apart { (lane, order) } else { (order, lane) }, run, row, lane, place));
                    }
                }
            }
        }
        stores.sort_by_key(|store| store.0);
        for (_, run, row, lane, place) in stores {
            let value = if run.bytes == BLOCK {
                b.part(row, run.places.len() as u32, place)
            } else {
                let per_block = (BLOCK.min(b.ty(row).bytes()) / run.ty.lane_bytes(), BLOCK / run.bytes);
                let block = b.part(row, per_block.0, place / per_block.1);
                let scalars = b.bitcast(run.scalar().lanes(b.ty(block).bytes() / run.bytes), block);
                b.extract(scalars, place % per_block.1)
            };
            let (address, mem) = addresses.get(b, lane);
            b.effect(Op::Store(mem.advanced(run.offset as i32)), &[value, address]);
            tally.add(run.places.len() as u32);
        }
        Emitted { tally, ..Emitted::default() }
    }
}
