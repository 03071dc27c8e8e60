//! The plan for safe lanes at constant offsets: wide accesses and shuffles.
//!
//! The gang is cut into *tiles* of lanes that have the same pattern of offsets. One tile's bytes are covered with
//! *chunks*, each of which is one access, and the shuffles between chunks and fields are planned once.
//!
//! Shuffles are cheapest inside 16-byte blocks. So when a tile has as many lanes as a block holds, a register, or
//! *row*, takes the same chunk of several tiles, and no shuffle crosses a block. For `x y z` of 8 lanes, the rows are:
//!
//! ```text
//! [x0 y0 z0 x1 | x4 y4 z4 x5]   [y1 z1 x2 y2 | y5 z5 x6 y6]   [z2 x3 y3 z3 | z6 x7 y7 z7]
//! ```
//!
//! A load stays between the first and the last byte that is read. A store writes no other bytes.

use super::groups::{Field, span};
use super::remarks::Tally;
use super::{Emitted, Start};
use crate::analysis::lanes::gcd;
use crate::ir::{Builder, MOST_LANES, Machine, Op, Type, TypeExt, Value, int_type};
use crate::legalize::shuffles::{Lane, Plan, Wanted, concat_pairs, shift_down};
use std::collections::BTreeMap;
use std::ops::Range;

const BLOCK: i64 = Machine::BLOCK_BYTES as i64;

#[derive(Clone, Copy)]
struct Tiling {
    lanes_per_tile: usize,
    chunk_bytes: i64,
    tiles_per_row: usize,
    /// Whether the tiles of a row are a chunk apart, so that one access moves the whole row.
    has_whole_rows: bool,
}

#[derive(Clone, Copy)]
struct Chunk {
    /// From the start of its tile.
    offset: i64,
    /// How many of its bytes are stored.
    bytes: i64,
}

/// One tile's chunk, which is at a position of a row, and goes to this offset from the group's start.
struct ChunkStore {
    row: Value,
    position: u32,
    offset: i64,
    bytes: i64,
}

pub(super) struct Dense {
    pub(super) cost: u32,
    tiling: Tiling,
    /// The lanes that shuffles work on: the largest size that every field and offset is a multiple of.
    unit: Type,
    chunks: Vec<Chunk>,
    /// The shuffles from chunks to pieces of fields for a load, and the other way for a store.
    plan: Plan,
    /// Whether a store puts two neighbouring chunks in one register, which trades a store for a shuffle.
    joins_chunks: bool,
}

impl Dense {
    /// The cheapest tiling, if there is one. `lanes` has each lane's offset. Fields to store come in program order.
    pub(super) fn best(machine: &Machine, is_load: bool, lanes: &[i64], fields: &[Field]) -> Option<Self> {
        let mut sorted = lanes.to_vec();
        sorted.sort_unstable();
        let gaps = || sorted.windows(2).map(|pair| pair[1].abs_diff(pair[0]));
        let span = span(fields);
        let width = span.end.abs_diff(span.start);
        // Further apart, each lane is an access of its own anyway, and a gap might hold a whole page.
        if gaps().chain([width]).any(|distance| distance > (machine.page_bytes / 4).into()) {
            return None;
        }
        let (size, register) = (fields[0].size(), i64::from(machine.vector_bytes));
        let lanes_per_block = (BLOCK / size) as usize;
        let is_like_first = |tile: &[i64]| tile.iter().zip(lanes).all(|(own, first)| own - tile[0] == *first);
        let blocks_repeat = lanes.len() > lanes_per_block
            && fields.iter().all(|field| field.size() == size)
            && lanes.chunks(lanes_per_block).all(is_like_first)
            && (is_load || gaps().all(|gap| gap >= width));

        let one_tile = |chunk_bytes: i64| Tiling {
            lanes_per_tile: lanes.len(),
            chunk_bytes,
            tiles_per_row: 1,
            has_whole_rows: false,
        };
        let mut tilings = Vec::new();
        if blocks_repeat {
            let tiles_per_row = ((register / BLOCK) as usize).min(lanes.len() / lanes_per_block);
            let tiles: Vec<i64> = lanes.iter().step_by(lanes_per_block).copied().collect();
            let are_adjacent = |row: &[i64]| row.windows(2).all(|pair| pair[1] - pair[0] == BLOCK);
            let has_whole_rows = tiles_per_row > 1 && tiles.chunks(tiles_per_row).all(are_adjacent);
            tilings.push(Tiling { lanes_per_tile: lanes_per_block, chunk_bytes: BLOCK, tiles_per_row, has_whole_rows });
        }
        if register > BLOCK {
            tilings.push(one_tile(register));
        }
        if !blocks_repeat {
            tilings.push(one_tile(BLOCK));
        }
        let plans = tilings.into_iter().map(|tiling| Self::new(machine, is_load, tiling, lanes, fields));
        let has_types = |dense: &Self| fields.iter().all(|field| field.ty.bytes() / dense.unit.bytes() <= MOST_LANES);
        plans.filter(has_types).min_by_key(|dense| dense.cost)
    }

    fn new(machine: &Machine, is_load: bool, tiling: Tiling, all_lanes: &[i64], fields: &[Field]) -> Self {
        let lanes = &all_lanes[..tiling.lanes_per_tile];
        let sizes_and_offsets = fields.iter().flat_map(|field| [field.size(), field.offset - fields[0].offset]);
        let distances = sizes_and_offsets.chain(lanes.iter().copied());
        let unit_bytes = distances.fold(0, |unit, distance| gcd(unit, distance.unsigned_abs())) as i64;
        let layout = TileLayout::new(lanes, fields, unit_bytes, tiling.chunk_bytes);
        let (chunks, plan) = if is_load { layout.plan_load() } else { layout.plan_store() };

        let costs = &machine.costs;
        let access_cost = |chunk: &Chunk| if is_load { costs.load } else { costs.store * chunk.bytes.count_ones() };
        let is_whole = tiling.has_whole_rows && chunks.iter().all(|chunk| chunk.bytes == BLOCK);
        let tiles = if is_whole { 1 } else { tiling.tiles_per_row as u32 };
        let accesses = tiles * chunks.iter().map(access_cost).sum::<u32>();
        let joining_tiles = (tiles - 1) * chunks.len() as u32 * costs.shuffle / 2;
        // A field whose pieces are narrower than a register takes a shuffle to join or to cut.
        let has_narrow_pieces = tiling.tiles_per_row == 1 && tiling.chunk_bytes < machine.vector_bytes.into();
        let joining_pieces =
            if has_narrow_pieces { (layout.pieces.len() - fields.len()) as u32 * costs.permute } else { 0 };
        let once = accesses + joining_tiles + joining_pieces + plan.cost(machine, unit_bytes as u32);
        let repeats = all_lanes.len() / (tiling.lanes_per_tile * tiling.tiles_per_row);

        let shuffles_when_joined = plan.cost(machine, unit_bytes as u32) + chunks.len() as u32 * costs.shuffle;
        let joins_chunks = !is_load && tiles == 2 && shuffles_when_joined <= accesses;
        let once = if joins_chunks { accesses / 2 + shuffles_when_joined } else { once };

        let fields_are_units = fields.iter().all(|field| field.size() == unit_bytes);
        let unit = if fields_are_units { fields[0].ty.lane_type() } else { int_type(unit_bytes as u32 * 8) };
        Self {
            cost: once * repeats as u32,
            tiling: Tiling { has_whole_rows: is_whole, ..tiling },
            unit,
            chunks,
            plan,
            joins_chunks,
        }
    }

    /// The vector of units that has this size.
    fn units(&self, bytes: i64) -> Type {
        self.unit.lanes(bytes as u32 / self.unit.bytes())
    }

    /// The tiles that share rows, set by set, each as its offset.
    fn tile_sets<'a>(&self, lanes: &'a [i64]) -> impl Iterator<Item = Vec<i64>> + 'a {
        let Tiling { lanes_per_tile, tiles_per_row, .. } = self.tiling;
        lanes
            .chunks(lanes_per_tile * tiles_per_row)
            .map(move |set| set.iter().step_by(lanes_per_tile).copied().collect())
    }

    /// Loads `fields`, touching only the bytes in `readable`. Offsets count from `start`.
    pub(super) fn load(
        &self,
        b: &mut Builder,
        start: Start,
        lanes: &[i64],
        fields: &[Field],
        readable: Range<i64>,
    ) -> Emitted {
        let Tiling { lanes_per_tile, chunk_bytes, .. } = self.tiling;
        let mut tally = Tally::default();
        let mut pieces: Vec<Vec<Value>> = vec![Vec::new(); fields.len()];
        for tiles in self.tile_sets(lanes) {
            let mut rows = Vec::new();
            for chunk in &self.chunks {
                let (row_start, row_bytes) = (tiles[0] + chunk.offset, tiles.len() as i64 * chunk_bytes);
                if self.tiling.has_whole_rows && row_start + row_bytes <= readable.end {
                    rows.push(b.op(
                        Op::Load(start.mem.advanced(row_start as i32)),
                        self.units(row_bytes),
                        &[start.base],
                    ));
                    tally.add((row_bytes / fields[0].size()) as u32);
                    continue;
                }
                let mut parts = Vec::new();
                for offset in tiles.iter().map(|tile| tile + chunk.offset) {
                    parts.push(self.load_chunk(b, start, offset, &readable));
                    if offset < readable.end {
                        tally.add(((readable.end - offset).min(chunk_bytes) as u32).div_ceil(fields[0].size() as u32));
                    }
                }
                rows.push(concat_pairs(b, parts));
            }
            let mut outputs = self.plan.emit(b, &rows).into_iter();
            for (field, pieces) in fields.iter().zip(&mut pieces) {
                let count = (lanes_per_tile * field.size() as usize).div_ceil(chunk_bytes as usize);
                pieces.extend(outputs.by_ref().take(count));
            }
        }
        let mut values = Vec::new();
        for (field, pieces) in fields.iter().zip(pieces) {
            let units = b.concat(&pieces);
            let units = b.fit(units, field.ty.bytes() / self.unit.bytes());
            values.push(b.bitcast(field.ty, units));
        }
        Emitted { values, scalars: Vec::new(), tally }
    }

    /// Bytes of the chunk that are past the readable ones are undefined.
    fn load_chunk(&self, b: &mut Builder, Start { base, mem }: Start, offset: i64, readable: &Range<i64>) -> Value {
        let (size, available) = (self.tiling.chunk_bytes, readable.end - offset);
        let (ty, at) = (self.units(size), |offset: i64| mem.advanced(offset as i32));
        let is_shift_cheap = size == BLOCK || available > BLOCK && available % 4 == 0;
        if available <= 0 {
            b.undef(ty)
        } else if available >= size {
            b.op(Op::Load(at(offset)), ty, &[base])
        } else if readable.end - size >= readable.start && is_shift_cheap {
            let last_bytes = b.op(Op::Load(at(readable.end - size)), ty, &[base]);
            shift_down(b, last_bytes, (size - available) as u32)
        } else {
            b.op(Op::LoadPart(at(offset), available as u16), ty, &[base])
        }
    }

    pub(super) fn store(&self, b: &mut Builder, start: Start, lanes: &[i64], fields: &[Field]) -> Emitted {
        let Tiling { lanes_per_tile, chunk_bytes, tiles_per_row, has_whole_rows } = self.tiling;
        let chunk_units = self.units(chunk_bytes).lane_count();
        let row_units = chunk_units * tiles_per_row as u32;
        let set_count = (lanes.len() / (lanes_per_tile * tiles_per_row)) as u32;
        let values: Vec<Value> =
            fields.iter().map(|field| b.bitcast(self.units(field.ty.bytes().into()), field.value)).collect();
        let mut tally = Tally::default();
        for (tiles, set) in self.tile_sets(lanes).zip(0..) {
            let mut pieces = Vec::new();
            for &value in &values {
                match b.ty(value).lane_count() / row_units / set_count {
                    0 => pieces.push(b.fit(value, row_units)),
                    count => pieces.extend((0..count).map(|piece| b.part(value, row_units, set * count + piece))),
                }
            }
            let rows = self.plan.emit(b, &pieces);
            if has_whole_rows {
                for (&row, chunk) in rows.iter().zip(&self.chunks) {
                    b.effect(Op::Store(start.mem.advanced((tiles[0] + chunk.offset) as i32)), &[row, start.base]);
                    tally.add(b.ty(row).bytes() / fields[0].size() as u32);
                }
                continue;
            }
            // Stores go in order of address, which lets the processor merge them.
            let mut stores = Vec::new();
            for (tile, position) in tiles.into_iter().zip(0..) {
                for (&row, chunk) in rows.iter().zip(&self.chunks) {
                    stores.push(ChunkStore { row, position, offset: tile + chunk.offset, bytes: chunk.bytes });
                }
            }
            let mut stores = stores.into_iter().peekable();
            while let Some(ChunkStore { row, position, offset, bytes }) = stores.next() {
                let mem = start.mem.advanced(offset as i32);
                let follows =
                    |next: &ChunkStore| next.offset == offset + bytes && next.bytes + bytes == 2 * chunk_bytes;
                if let Some(next) = stores.next_if(|next| self.joins_chunks && follows(next)) {
                    let firsts = [position * chunk_units, row_units + next.position * chunk_units];
                    let units = firsts.into_iter().flat_map(|first| first as u16..(first + chunk_units) as u16);
                    let both = b.shuffle(row, next.row, &units.collect::<Vec<_>>());
                    b.effect(Op::Store(mem), &[both, start.base]);
                    tally.add((2 * bytes as u32).div_ceil(fields[0].size() as u32));
                    continue;
                }
                let op = if bytes == chunk_bytes { Op::Store(mem) } else { Op::StorePart(mem, bytes as u16) };
                let value = b.part(row, chunk_units, position);
                b.effect(op, &[value, start.base]);
                tally.add((bytes as u32).div_ceil(fields[0].size() as u32));
            }
        }
        Emitted { tally, ..Emitted::default() }
    }
}

/// Where each unit of each field lies in the memory of one tile.
struct TileLayout {
    unit_bytes: i64,
    chunk_bytes: i64,
    /// The fields, cut into pieces as large as a chunk. Each has the offset of each of its units.
    pieces: Vec<Vec<i64>>,
    /// For each offset that is touched, the last unit of a piece that lies there. That is the one to store.
    holders: BTreeMap<i64, Lane>,
}

impl TileLayout {
    fn new(lanes: &[i64], fields: &[Field], unit_bytes: i64, chunk_bytes: i64) -> Self {
        let mut pieces: Vec<Vec<i64>> = Vec::new();
        for field in fields {
            let units_of = |lane: &i64| (lane + field.offset..lane + field.end()).step_by(unit_bytes as usize);
            let offsets: Vec<i64> = lanes.iter().flat_map(units_of).collect();
            pieces.extend(offsets.chunks((chunk_bytes / unit_bytes) as usize).map(<[i64]>::to_vec));
        }
        let mut holders = BTreeMap::new();
        for (piece, register) in pieces.iter().zip(0..) {
            holders.extend(piece.iter().zip(0..).map(|(&offset, lane)| (offset, Lane { register, lane })));
        }
        Self { unit_bytes, chunk_bytes, pieces, holders }
    }

    fn plan_load(&self) -> (Vec<Chunk>, Plan) {
        let chunks = self.cover(&self.holders.keys().copied().collect::<Vec<_>>());
        let locate = |&offset: &i64| {
            let chunk = chunks.partition_point(|chunk| chunk.offset + self.chunk_bytes <= offset);
            Some(Lane { register: chunk as u32, lane: ((offset - chunks[chunk].offset) / self.unit_bytes) as u16 })
        };
        let plan =
            self.plan(chunks.len(), self.pieces.iter().map(|piece| piece.iter().map(locate).collect()).collect());
        (chunks, plan)
    }

    /// A store's chunks cover no gap.
    fn plan_store(&self) -> (Vec<Chunk>, Plan) {
        let touched: Vec<i64> = self.holders.keys().copied().collect();
        let stretches = touched.chunk_by(|a, b| a + self.unit_bytes == *b);
        let chunks: Vec<Chunk> = stretches.flat_map(|stretch| self.cover(stretch)).collect();
        let contents = |chunk: &Chunk| {
            self.holders.range(chunk.offset..chunk.offset + chunk.bytes).map(|(_, &lane)| Some(lane)).collect()
        };
        let plan = self.plan(self.pieces.len(), chunks.iter().map(contents).collect());
        (chunks, plan)
    }

    fn plan(&self, sources: usize, mut outputs: Vec<Wanted>) -> Plan {
        let units = (self.chunk_bytes / self.unit_bytes) as usize;
        outputs.iter_mut().for_each(|wanted| wanted.resize(units, None));
        Plan::new(sources, units, &outputs)
    }

    /// Chunks that cover the sorted `offsets` and stay between the first and the last, if they can.
    fn cover(&self, offsets: &[i64]) -> Vec<Chunk> {
        let (first, end, size) = (offsets[0], offsets[offsets.len() - 1] + self.unit_bytes, self.chunk_bytes);
        let mut chunks: Vec<Chunk> = Vec::new();
        for &offset in offsets {
            if chunks.last().is_none_or(|last| last.offset + size <= offset) {
                chunks.push(Chunk { offset: offset.min(end - size).max(first), bytes: size.min(end - first) });
            }
        }
        chunks
    }
}
