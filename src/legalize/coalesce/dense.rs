//! The plan for lanes at constant offsets that are all on: wide accesses and shuffles.
//!
//! The gang is cut into *tiles* of lanes that have the same pattern. One tile's bytes are covered
//! with *chunks*, and planned once. When a tile is as many lanes as a 16-byte block holds, a register
//! takes a chunk from each of several tiles, and no shuffle crosses a block:
//!
//! ```text
//! x y z of 8 lanes:   rows  [x0 y0 z0 x1 | x4 y4 z4 x5]  [y1 z1 x2 y2 | ...]  [z2 x3 y3 z3 | ...]
//! ```
//!
//! A load stays between the first and the last byte that is read. A store writes no other bytes.

use super::Emitted;
use super::groups::{Field, span};
use super::remarks::Tally;
use crate::analysis::lanes::gcd;
use crate::ir::{Builder, MOST_LANES, Machine, Mem, Op, Type, TypeExt, Value, int_type};
use crate::legalize::shuffles::{Lane, Plan, Wanted, concat_pairs, shift_down};
use std::collections::BTreeMap;
use std::ops::Range;

const BLOCK: i64 = Machine::BLOCK_BYTES as i64;

#[derive(Clone, Copy)]
struct Tiling {
    lanes: usize,
    chunk: i64,
    per_register: usize,
}

pub(super) struct Dense {
    pub(super) cost: u32,
    tiling: Tiling,
    /// The lanes that shuffles work on: the largest size that every field and offset is a multiple of.
    unit: Type,
    /// Each chunk's offset in a tile, and how many of its bytes are stored.
    chunks: Vec<(i64, i64)>,
    plan: Plan,
}

impl Dense {
    /// The cheapest plan. `lanes` has each lane's offset. Fields to store come in program order.
    pub(super) fn best(machine: &Machine, is_load: bool, lanes: &[i64], fields: &[Field]) -> Option<Self> {
        let mut sorted = lanes.to_vec();
        sorted.sort_unstable();
        let span = span(fields);
        let (width, register) = (span.end - span.start, i64::from(machine.vector_bytes));
        // Further apart, each lane is an access of its own anyway, and a gap might hold a whole page.
        let quarter_page = machine.page_bytes / 4;
        if sorted.windows(2).any(|pair| pair[1].abs_diff(pair[0]) > quarter_page.into()) || width > quarter_page.into()
        {
            return None;
        }
        let size = fields[0].size();
        let block = Tiling { lanes: (BLOCK / size) as usize, chunk: BLOCK, per_register: 0 };
        let repeats = lanes.len() > block.lanes
            && fields.iter().all(|field| field.size() == size)
            && lanes.chunks(block.lanes).all(|tile| tile.iter().zip(lanes).all(|(own, first)| own - tile[0] == *first))
            && (is_load || sorted.windows(2).all(|pair| pair[1] - pair[0] >= width));
        let per_register = ((register / BLOCK) as usize).min(lanes.len() / block.lanes);
        let whole = |chunk: i64| Tiling { lanes: lanes.len(), chunk, per_register: 1 };
        let tilings = [
            repeats.then_some(Tiling { per_register, ..block }),
            (register > BLOCK).then(|| whole(register)),
            (!repeats).then(|| whole(BLOCK)),
        ];
        tilings
            .into_iter()
            .flatten()
            .map(|tiling| Self::new(machine, is_load, tiling, lanes, fields))
            .filter(|dense| fields.iter().all(|field| field.ty.bytes() / dense.unit.bytes() <= MOST_LANES))
            .min_by_key(|dense| dense.cost)
    }

    fn new(machine: &Machine, is_load: bool, tiling: Tiling, all_lanes: &[i64], fields: &[Field]) -> Self {
        let lanes = &all_lanes[..tiling.lanes];
        let parts = fields
            .iter()
            .flat_map(|field| [field.size(), field.offset - fields[0].offset])
            .chain(lanes.iter().copied());
        let unit = parts.fold(0, |unit, part| gcd(unit, part.unsigned_abs())) as i64;
        let per_chunk = (tiling.chunk / unit) as usize;
        // The offset of each unit of each field, in the order of the field's own lanes.
        let offsets = |field: &Field| -> Vec<i64> {
            lanes.iter().flat_map(|lane| (lane + field.offset..lane + field.end()).step_by(unit as usize)).collect()
        };
        let pieces: Vec<Vec<i64>> = fields
            .iter()
            .flat_map(|field| offsets(field).chunks(per_chunk).map(<[i64]>::to_vec).collect::<Vec<_>>())
            .collect();
        let mut holders: BTreeMap<i64, Lane> = BTreeMap::new();
        for (piece, register) in pieces.iter().zip(0..) {
            holders.extend(piece.iter().zip(0..).map(|(&offset, lane)| (offset, Lane { register, lane })));
        }
        let touched: Vec<i64> = holders.keys().copied().collect();
        let chunks: Vec<(i64, i64)> = match is_load {
            true => cover(&touched, unit, tiling.chunk),
            false => touched.chunk_by(|a, b| a + unit == *b).flat_map(|run| cover(run, unit, tiling.chunk)).collect(),
        };
        let padded = |mut wanted: Wanted| {
            wanted.resize(per_chunk, None);
            wanted
        };
        let (sources, outputs): (usize, Vec<Wanted>) = if is_load {
            let holder = |&offset: &i64| {
                let chunk = chunks.partition_point(|&(start, _)| start + tiling.chunk <= offset);
                Some(Lane { register: chunk as u32, lane: ((offset - chunks[chunk].0) / unit) as u16 })
            };
            (chunks.len(), pieces.iter().map(|piece| padded(piece.iter().map(holder).collect())).collect())
        } else {
            let row = |&(start, bytes): &(i64, i64)| {
                padded(holders.range(start..start + bytes).map(|(_, &lane)| Some(lane)).collect())
            };
            (pieces.len(), chunks.iter().map(row).collect())
        };
        let plan = Plan::new(sources, per_chunk, &outputs);
        let costs = &machine.costs;
        let access = |&(_, bytes): &(i64, i64)| match is_load {
            true => costs.load,
            false => costs.store * bytes.count_ones(),
        };
        let (tiles, joins) = (tiling.per_register as u32, (tiling.per_register as u32 - 1) * chunks.len() as u32);
        // A field whose pieces are narrower than a register takes a shuffle to join or to cut.
        let cuts = if tiling.per_register == 1 && tiling.chunk < machine.vector_bytes.into() {
            pieces.len() - fields.len()
        } else {
            0
        };
        let each = chunks.iter().map(access).sum::<u32>() * tiles
            + joins * costs.shuffle / 2
            + cuts as u32 * costs.permute
            + plan.cost(machine, unit as u32);
        let is_own = fields.iter().all(|field| field.size() == unit);
        let unit = if is_own { fields[0].ty.lane_type() } else { int_type(unit as u32 * 8) };
        Self {
            cost: each * (all_lanes.len() / (tiling.lanes * tiling.per_register)) as u32,
            tiling,
            unit,
            chunks,
            plan,
        }
    }

    fn units(&self, bytes: i64) -> Type {
        self.unit.lanes(bytes as u32 / self.unit.bytes())
    }

    /// For each register's worth of tiles, the offset of each tile.
    fn registers<'a>(&self, lanes: &'a [i64]) -> impl Iterator<Item = Vec<i64>> + 'a {
        let Tiling { lanes: step, per_register, .. } = self.tiling;
        lanes.chunks(step * per_register).map(move |lanes| lanes.iter().step_by(step).copied().collect())
    }

    /// Loads `fields`, touching only `readable`. Offsets count from `mem` at `base`.
    pub(super) fn load(
        &self,
        b: &mut Builder,
        (base, mem): (Value, Mem),
        lanes: &[i64],
        fields: &[Field],
        readable: Range<i64>,
    ) -> Emitted {
        let (ty, chunk) = (self.units(self.tiling.chunk), self.tiling.chunk);
        let mut tally = Tally::default();
        let mut load = |b: &mut Builder, start: i64| {
            let (at, left) = (|offset: i64| mem.advanced(offset as i32), readable.end - start);
            if left <= 0 {
                return b.undef(ty);
            }
            tally.add((left.min(chunk) as u32).div_ceil(fields[0].size() as u32));
            if left >= chunk {
                b.op(Op::Load(at(start)), ty, &[base])
            } else if readable.end - chunk >= readable.start && (chunk == BLOCK || left > BLOCK && left % 4 == 0) {
                let last = b.op(Op::Load(at(readable.end - chunk)), ty, &[base]);
                shift_down(b, last, (chunk - left) as u32)
            } else {
                b.op(Op::LoadPart(at(start), left as u16), ty, &[base])
            }
        };
        let mut pieces: Vec<Vec<Value>> = vec![Vec::new(); fields.len()];
        for tiles in self.registers(lanes) {
            let mut row = |&(start, _): &(i64, i64)| {
                let chunks: Vec<Value> = tiles.iter().map(|tile| load(b, tile + start)).collect();
                concat_pairs(b, chunks)
            };
            let rows: Vec<Value> = self.chunks.iter().map(&mut row).collect();
            let mut outputs = self.plan.emit(b, &rows).into_iter();
            for (field, pieces) in fields.iter().zip(&mut pieces) {
                pieces.extend(
                    outputs
                        .by_ref()
                        .take((self.tiling.lanes as u64 * field.size() as u64).div_ceil(chunk as u64) as usize),
                );
            }
        }
        let whole = |(field, pieces): (&Field, Vec<Value>)| {
            let units = b.concat(&pieces);
            let units = b.fit(units, field.ty.bytes() / self.unit.bytes());
            b.bitcast(field.ty, units)
        };
        Emitted { values: fields.iter().zip(pieces).map(whole).collect(), scalars: Vec::new(), tally }
    }

    pub(super) fn store(&self, b: &mut Builder, (base, mem): (Value, Mem), lanes: &[i64], fields: &[Field]) -> Emitted {
        let chunk = self.units(self.tiling.chunk).lane_count();
        let width = chunk * self.tiling.per_register as u32;
        let values: Vec<Value> =
            fields.iter().map(|field| b.bitcast(self.units(field.ty.bytes().into()), field.value)).collect();
        let registers = lanes.len() / (self.tiling.lanes * self.tiling.per_register);
        let mut tally = Tally::default();
        for (tiles, register) in self.registers(lanes).zip(0..) {
            let mut sources = Vec::new();
            for &value in &values {
                let count = b.ty(value).lane_count() / width / registers as u32;
                match count {
                    0 => sources.push(b.fit(value, width)),
                    _ => sources.extend((0..count).map(|index| b.part(value, width, register * count + index))),
                }
            }
            let rows = self.plan.emit(b, &sources);
            // In order of address, which is kindest to the store buffer.
            for (tile, index) in tiles.into_iter().zip(0..) {
                for (&row, &(start, bytes)) in rows.iter().zip(&self.chunks) {
                    let (value, mem) = (b.part(row, chunk, index), mem.advanced((tile + start) as i32));
                    b.effect(
                        if bytes == self.tiling.chunk { Op::Store(mem) } else { Op::StorePart(mem, bytes as u16) },
                        &[value, base],
                    );
                    tally.add((bytes as u32).div_ceil(fields[0].size() as u32));
                }
            }
        }
        Emitted { tally, ..Emitted::default() }
    }
}

/// Chunks that cover the sorted `offsets` and stay between the first and the last, if they can.
fn cover(offsets: &[i64], unit: i64, chunk: i64) -> Vec<(i64, i64)> {
    let (first, end) = (offsets[0], offsets[offsets.len() - 1] + unit);
    let mut chunks: Vec<(i64, i64)> = Vec::new();
    for &offset in offsets {
        if chunks.last().is_none_or(|&(start, _)| start + chunk <= offset) {
            chunks.push((offset.min(end - chunk).max(first), chunk.min(end - first)));
        }
    }
    chunks
}
