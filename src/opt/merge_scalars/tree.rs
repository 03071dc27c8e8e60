//! The vector code that gives some scalars.
//!
//! A *pack* is a list of scalars that become the lanes of one vector. What is stored or inserted is the first. If all of a
//! pack come from the same operation, their operands are packs in turn. The tree ends at neighbouring loads, at
//! constants and splats, and otherwise at scalars that must be inserted one by one.

use super::Merger;
use crate::ir::{Access, Builder, Class, Func, Inst, Machine, Node, Op, Origin, Type, TypeExt, Value, Values};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const MOST_PACKS: usize = 96;
const MOST_DEPTH: u32 = 24;

/// A scalar, or its negation.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Signed {
    value: Value,
    is_negated: bool,
}

type Lanes = SmallVec<[Signed; 4]>;
type Pattern = SmallVec<[u16; 8]>;

/// How a pack is made. Other packs go by their position in the tree.
enum Recipe {
    Constant,
    Splat,
    /// The bytes from the lowest of some loads to the end of the highest, loaded before `anchor`, and then shuffled.
    Load {
        lowest: Access,
        elements: u32,
        pattern: Pattern,
        anchor: Inst,
    },
    /// From lanes that were extracted from a vector.
    Shuffle {
        vector: Value,
        pattern: Pattern,
    },
    Operation {
        op: Op,
        operands: SmallVec<[usize; 3]>,
    },
    Shift {
        op: Op,
        operand: usize,
        count: Value,
    },
    /// Another pack, with the signs of some lanes flipped.
    Negate {
        operand: usize,
    },
    Insert,
}

struct Pack {
    lanes: Lanes,
    ty: Type,
    recipe: Recipe,
}

/// Each pack stands after those that it uses, so the last is the result.
pub(super) struct Tree(Vec<Pack>);

impl Tree {
    /// The vector code is to stand before `place`. The `stores`, if they are what uses the scalars, sink there.
    pub(super) fn grow(merger: &mut Merger, scalars: &[Value], stores: &[Access], place: Inst) -> Self {
        let lanes = scalars.iter().map(|&scalar| signed(merger.func, scalar)).collect();
        let lane_type = merger.func.ty(scalars[0]);
        let mut grower = Grower { merger, stores, place, packs: Vec::new(), known: FxHashMap::default() };
        grower.pack(lanes, lane_type, MOST_DEPTH);
        Self(grower.packs)
    }

    pub(super) fn only_inserts(&self) -> bool {
        self.0.iter().all(|pack| matches!(pack.recipe, Recipe::Insert))
    }

    /// How many instructions fewer the vector code has, if one instruction that uses each of `scalars` goes. A scalar
    /// is saved in the measure that its uses are.
    pub(super) fn gain(&self, func: &Func, uses: &SecondaryMap<Value, u32>, scalars: &[Value]) -> f32 {
        let mut saved: FxHashMap<Value, f32> = FxHashMap::default();
        let save_use = |saved: &mut FxHashMap<Value, f32>, value: Value, share: f32| {
            *saved.entry(signed(func, value).value).or_default() += share / uses[value].max(1) as f32;
        };
        scalars.iter().for_each(|&scalar| save_use(&mut saved, scalar, 1.0));
        let mut gain = scalars.len() as f32;
        for pack in self.0.iter().rev() {
            gain -= pack.cost(func) as f32;
            if matches!(pack.recipe, Recipe::Constant | Recipe::Splat | Recipe::Negate { .. } | Recipe::Insert) {
                continue;
            }
            for lane in &pack.lanes {
                let share = saved.remove(&lane.value).unwrap_or(0.0).min(1.0);
                gain += share;
                func.view(lane.value).1.into_iter().for_each(|operand| save_use(&mut saved, operand, share));
            }
        }
        gain
    }

    pub(super) fn build(&self, func: &mut Func, place: Inst) -> Value {
        let mut vectors: Vec<Value> = Vec::new();
        for pack in &self.0 {
            let vector = pack.build(&mut func.before(place), &vectors);
            vectors.push(func.before(place).bitcast(pack.ty, vector));
        }
        *vectors.last().expect("the result is a pack")
    }
}

impl Pack {
    fn cost(&self, func: &Func) -> usize {
        let is_in_order = |pattern: &Pattern| pattern.iter().copied().eq(0..pattern.len() as u16);
        match &self.recipe {
            Recipe::Constant => 0,
            // The scalar code loads it too, and a load can fill every lane for nothing.
            Recipe::Splat => usize::from(!func.op_of(self.lanes[0].value).is_read()),
            Recipe::Load { elements, pattern, .. } => {
                2 * elements.count_ones() as usize - usize::from(is_in_order(pattern))
            }
            Recipe::Shuffle { pattern, .. } => usize::from(!is_in_order(pattern)),
            Recipe::Negate { .. } => usize::from(self.lanes.iter().any(|lane| !lane.is_negated)),
            Recipe::Operation { .. } | Recipe::Shift { .. } => 1,
            Recipe::Insert => 3 * self.lanes.iter().filter(|lane| !func.is_constant(lane.value)).count() / 2,
        }
    }

    /// Gives a vector of the right size, whose lanes may have another type.
    fn build(&self, b: &mut Builder, vectors: &[Value]) -> Value {
        let Self { lanes, ty, recipe } = self;
        let constant_part = |b: &mut Builder| {
            let bits: Vec<u64> = lanes.iter().map(|lane| b.func.constant_of(lane.value).unwrap_or(0)).collect();
            b.func.constant_vector(*ty, &bits)
        };
        match *recipe {
            Recipe::Constant => constant_part(b),
            Recipe::Splat => b.splat(ty.with_lane(b.ty(lanes[0].value)), lanes[0].value),
            Recipe::Load { lowest, elements, ref pattern, anchor } => {
                let (mem, bytes) = (lowest.mem.plain(), elements * ty.lane_bytes());
                let op = if elements.is_power_of_two() { Op::Load(mem) } else { Op::LoadPart(mem, bytes as u16) };
                let loaded = b.func.before(anchor).op(op, ty.lanes(elements.next_power_of_two()), &[lowest.address]);
                b.shuffle(loaded, loaded, pattern)
            }
            Recipe::Shuffle { vector, ref pattern } => b.shuffle(vector, vector, pattern),
            Recipe::Operation { op, ref operands } => {
                let args: Values = operands.iter().map(|&operand| vectors[operand]).collect();
                b.op(op, ty.with_lane(b.ty(lanes[0].value)), &args)
            }
            Recipe::Shift { op, operand, count } => b.binary(op, vectors[operand], count),
            Recipe::Negate { operand } => {
                let sign = 1 << (ty.lane_bits() - 1);
                if ty.has_float_lanes() && lanes.iter().all(|lane| lane.is_negated) {
                    return b.unary(Op::FNeg, vectors[operand]);
                }
                let signs: Vec<u64> = lanes.iter().map(|lane| if lane.is_negated { sign } else { 0 }).collect();
                let signs = b.func.constant_vector(*ty, &signs);
                b.binary(Op::Xor, vectors[operand], signs)
            }
            Recipe::Insert => {
                let has_constants = lanes.iter().any(|lane| b.func.is_constant(lane.value));
                let mut vector = if has_constants { constant_part(b) } else { b.undef(*ty) };
                for (lane, position) in lanes.iter().zip(0..) {
                    if !b.func.is_constant(lane.value) {
                        let scalar = b.bitcast(ty.lane_type(), lane.value);
                        vector = b.binary(Op::Insert(position), vector, scalar);
                    }
                }
                vector
            }
        }
    }
}

/// A value without its negation. That is often free in a vector as well, and otherwise the same for all lanes.
fn signed(func: &Func, value: Value) -> Signed {
    match func.node_of(value) {
        Node::FNeg { value } => Signed { value, is_negated: true },
        _ => Signed { value, is_negated: false },
    }
}

struct Grower<'m, 'a, 'cx> {
    merger: &'m mut Merger<'a, 'cx>,
    stores: &'m [Access],
    place: Inst,
    packs: Vec<Pack>,
    known: FxHashMap<(Lanes, Type), usize>,
}

impl Grower<'_, '_, '_> {
    /// The scalars have the size of `lane_type`, but a stored one may have another type.
    fn pack(&mut self, lanes: Lanes, lane_type: Type, depth: u32) -> usize {
        if let Some(&known) = self.known.get(&(lanes.clone(), lane_type)) {
            return known;
        }
        let func = &*self.merger.func;
        let values: Values = lanes.iter().map(|lane| lane.value).collect();
        let is_in_block =
            |&value: &Value| func.def(value).is_some_and(|inst| func.block_of(inst) == func.block_of(self.place));
        let recipe = if lanes.iter().any(|lane| lane.is_negated) {
            let plain = values.iter().map(|&value| Signed { value, is_negated: false }).collect();
            Recipe::Negate { operand: self.pack(plain, lane_type, depth) }
        } else if values.iter().all(|&value| func.is_constant(value)) {
            Recipe::Constant
        } else if values.iter().all(|&value| value == values[0]) {
            Recipe::Splat
        } else {
            // Work in an earlier block may run less often than the vector code would.
            let may_go_on = values.iter().all(is_in_block) && depth > 0 && self.packs.len() < MOST_PACKS;
            match self.as_load(&values).or_else(|| self.as_shuffle(&values)) {
                Some(leaf) => leaf,
                None if may_go_on => self.as_operation(&values, depth - 1).unwrap_or(Recipe::Insert),
                None => Recipe::Insert,
            }
        };
        self.known.insert((lanes.clone(), lane_type), self.packs.len());
        self.packs.push(Pack { ty: lane_type.lanes(lanes.len() as u32), lanes, recipe });
        self.packs.len() - 1
    }

    fn as_load(&mut self, values: &[Value]) -> Option<Recipe> {
        let func = &*self.merger.func;
        let as_load = |&value: &Value| func.access(func.def(value)?).filter(|load| matches!(load.op, Op::Load(_)));
        let loads: SmallVec<[Access; 4]> = values.iter().map(as_load).collect::<Option<_>>()?;
        let lowest = *loads.iter().min_by_key(|load| load.mem.offset)?;
        let size = lowest.size(func);
        // A local was probably stored a moment ago, in pieces, which a wide load would have to wait for.
        if matches!(lowest.mem.origin, Origin::Slot(_)) {
            return None;
        }
        let most_elements = (i64::from(Machine::BLOCK_BYTES) / size).max(values.len() as i64);
        let mut pattern = Pattern::new();
        for load in &loads {
            let distance = i64::from(load.mem.offset) - i64::from(lowest.mem.offset);
            let is_beside_lowest =
                load.address == lowest.address && func.block_of(load.inst) == func.block_of(lowest.inst);
            if !is_beside_lowest || distance % size != 0 || distance / size >= most_elements {
                return None;
            }
            pattern.push((distance / size) as u16);
        }
        let elements = u32::from(*pattern.iter().max()?) + 1;
        let anchor = self.merger.last_if_free_to_sink(&loads, self.stores).filter(|_| elements > 1)?;
        Some(Recipe::Load { lowest, elements, pattern, anchor })
    }

    fn as_shuffle(&self, values: &[Value]) -> Option<Recipe> {
        let func = &*self.merger.func;
        let Node::Extract { vector, .. } = func.node_of(values[0]) else { return None };
        let lane_of = |&value: &Value| match func.node_of(value) {
            Node::Extract { vector: own, lane } if own == vector && !func.ty(vector).is_mask() => Some(u16::from(lane)),
            _ => None,
        };
        Some(Recipe::Shuffle { vector, pattern: values.iter().map(lane_of).collect::<Option<_>>()? })
    }

    fn as_operation(&mut self, values: &[Value], depth: u32) -> Option<Recipe> {
        let (func, machine) = (&*self.merger.func, self.merger.machine);
        let has_sum = values.iter().any(|&value| func.op_of(value) == Op::FAdd);
        let mut rows: SmallVec<[(Op, Lanes); 4]> =
            values.iter().map(|&value| operation(func, value, has_sum)).collect();
        let (op, lanes) = (rows[0].0, values.len() as u32);
        let (ty, operand_type) = (func.ty(values[0]), func.ty(rows[0].1.first()?.value));
        let is_like_first = |(row, &value): (&(Op, Lanes), &Value)| {
            row.0 == op && func.ty(value) == ty && func.ty(row.1[0].value) == operand_type
        };
        if !has_vector_twin(op) || !rows.iter().zip(values).all(is_like_first) {
            return None;
        }
        if op.is_shift() {
            let count = rows[0].1[1].value;
            let can_shift =
                rows.iter().all(|row| row.1[1].value == count) && machine.has(op, ty.lanes(lanes), func.ty(count));
            let shifted = rows.iter().map(|row| row.1[0]).collect();
            return can_shift.then(|| Recipe::Shift { op, operand: self.pack(shifted, ty, depth), count });
        }
        if !machine.has(op, ty.lanes(lanes), operand_type.lanes(lanes)) {
            return None;
        }
        if op.class() == Class::Commutative {
            line_up_operands(func, &mut rows);
        }
        let operand =
            |position: usize| self.pack(rows.iter().map(|row| row.1[position]).collect(), operand_type, depth);
        Some(Recipe::Operation { op, operands: (0..rows[0].1.len()).map(operand).collect() })
    }
}

/// Whether each lane of a vector gets just what a scalar would, from operands of one type.
fn has_vector_twin(op: Op) -> bool {
    let is_special = matches!(op, Op::Select | Op::Icmp(_) | Op::Fcmp(_) | Op::Rcp | Op::Rsqrt | Op::CompressOrder);
    op.is_lanewise() && !is_special && !op.is_division()
}

/// What gives a value. Beside sums, a difference is the sum with a negation.
fn operation(func: &Func, value: Value, beside_sums: bool) -> (Op, Lanes) {
    let (op, args) = func.view(value);
    let mut operands: Lanes = args.into_iter().map(|arg| signed(func, arg)).collect();
    if let (Op::FSub, [_, subtracted], true) = (op, &mut operands[..], beside_sums) {
        subtracted.is_negated ^= true;
        return (Op::FAdd, operands);
    }
    (op.wrapping(), operands)
}

/// Swaps the first two operands in each lane where that makes them more like those of the lane before.
fn line_up_operands(func: &Func, rows: &mut [(Op, Lanes)]) {
    let likeness = |a: Signed, b: Signed| match (func.node_of(a.value), func.node_of(b.value)) {
        _ if a.value == b.value => 3,
        (Node::Load { address: first, .. }, Node::Load { address: second, .. }) if first == second => 3,
        (Node::Const { .. }, Node::Const { .. }) => 2,
        _ => usize::from(func.op_of(a.value).name() == func.op_of(b.value).name()),
    };
    for lane in 1..rows.len() {
        let ([a, b, ..], [x, y, ..]) = (&rows[lane - 1].1[..], &rows[lane].1[..]) else { return };
        if likeness(*a, *y) + likeness(*b, *x) > likeness(*a, *x) + likeness(*b, *y) {
            rows[lane].1.swap(0, 1);
        }
    }
    // A product has one sign, whichever factor bears it. Put on the second, it takes one flip at most.
    for (op, operands) in rows {
        if let (Op::FMul | Op::Fma, [first, second, ..]) = (*op, &mut operands[..]) {
            second.is_negated ^= std::mem::take(&mut first.is_negated);
        }
    }
}
