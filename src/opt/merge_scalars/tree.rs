//! The vector code that gives some scalars.
//!
//! A *pack* is a list of scalars that become the lanes of one vector. What is stored or inserted is the first. If all of a
//! pack come from the same operation, their operands are packs in turn. The tree ends at neighbouring loads, at
//! constants and splats, and otherwise at scalars that must be inserted one by one.

use super::Merger;
use super::pack::{Lanes, Pack, Pattern, Recipe, Signed, joined};
use crate::ir::{ANY_LANE, Access, Class, Func, Inst, Machine, Node, Op, Origin, Type, TypeExt, Value, Values};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const MOST_PACKS: usize = 96;
const MOST_DEPTH: u32 = 24;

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
            match (self.as_load(&values).or_else(|| self.as_splats_of_loads(&values)))
                .or_else(|| self.as_shuffle(&values))
            {
                Some(leaf) => leaf,
                None if may_go_on => (self.as_rearrangement(&values, depth - 1))
                    .or_else(|| self.as_operation(&values, depth - 1))
                    .unwrap_or(Recipe::Insert),
                None => Recipe::Insert,
            }
        };
        self.known.insert((lanes.clone(), lane_type), self.packs.len());
        self.packs.push(Pack { ty: joined(lane_type, lanes.len()), lanes, recipe });
        self.packs.len() - 1
    }

    fn as_load(&mut self, values: &[Value]) -> Option<Recipe> {
        let loads = self.loads(values.iter().copied())?;
        let func = &*self.merger.func;
        let lowest = *loads.iter().min_by_key(|load| load.mem.offset)?;
        let (size, lanes_each) = (lowest.size(func), func.ty(lowest.data).lane_count() as u16);
        let most_places = (i64::from(Machine::BLOCK_BYTES) / size).max(values.len() as i64);
        let mut pattern = Pattern::new();
        for load in &loads {
            let distance = i64::from(load.mem.offset) - i64::from(lowest.mem.offset);
            if distance % size != 0 || distance / size >= most_places {
                return None;
            }
            let start = (distance / size) as u16 * lanes_each;
            pattern.extend(start..start + lanes_each);
        }
        let elements = u32::from(*pattern.iter().max()?) + 1;
        let anchor = self.merger.last_if_free_to_sink(&loads, self.stores).filter(|_| elements > 1)?;
        Some(Recipe::Load { lowest, elements, pattern, anchor })
    }

    /// Short vectors that each repeat a loaded scalar, as the elements in a column of a matrix are repeated for a
    /// product. Each scalar must lie in its own part of a register's worth of memory, whose ends are both loaded anyway.
    fn as_splats_of_loads(&mut self, values: &[Value]) -> Option<Recipe> {
        let func = &*self.merger.func;
        let scalars: Values =
            values.iter().map(|&value| func.matches(value, Op::Splat).map(|[scalar]| scalar)).collect::<Option<_>>()?;
        let mut loads = self.loads(scalars.into_iter())?;
        let (first, part) = (loads[0], func.ty(values[0]));
        let (size, elements) = (first.size(func), joined(part, values.len()).lane_count());
        let is_beside_first =
            |load: &Access| matches!(load.op, Op::Load(_)) && load.address == first.address && load.size(func) == size;
        let neighbours: Vec<Access> = self.merger.accesses_near(first.inst).filter(is_beside_first).collect();
        let load_at = |offset: i64| neighbours.iter().copied().find(|load| i64::from(load.mem.offset) == offset);
        // Parts are counted from the lowest load, so that all the columns of a matrix come to the same load.
        let origin = neighbours.iter().map(|load| i64::from(load.mem.offset)).min()?;
        let start = i64::from(first.mem.offset) - (i64::from(first.mem.offset) - origin) % i64::from(part.bytes());
        let (lowest, highest) = (load_at(start)?, load_at(start + i64::from(elements - 1) * size)?);
        let mut pattern = Pattern::new();
        for (load, position) in loads.iter().zip(0..) {
            let distance = i64::from(load.mem.offset) - i64::from(lowest.mem.offset);
            if distance % size != 0 || distance.div_euclid(part.bytes().into()) != position {
                return None;
            }
            pattern.extend(std::iter::repeat_n((distance / size) as u16, part.lane_count() as usize));
        }
        loads.extend([lowest, highest]);
        loads.sort_by_key(|load| load.inst);
        loads.dedup_by_key(|load| load.inst);
        let anchor = self.merger.last_if_free_to_sink(&loads, self.stores)?;
        Some(Recipe::Load { lowest, elements, pattern, anchor })
    }

    /// The loads that give some values, if they are in one block and differ only in their offsets.
    fn loads(&self, values: impl Iterator<Item = Value>) -> Option<SmallVec<[Access; 4]>> {
        let func = &*self.merger.func;
        let as_load = |value: Value| func.access(func.def(value)?).filter(|load| matches!(load.op, Op::Load(_)));
        let loads: SmallVec<[Access; 4]> = values.map(as_load).collect::<Option<_>>()?;
        let first = loads[0];
        // A local was probably stored a moment ago, in pieces, which a wide load would have to wait for.
        let is_local = matches!(first.mem.origin, Origin::Slot(_));
        let is_beside_first =
            |load: &Access| load.address == first.address && func.block_of(load.inst) == func.block_of(first.inst);
        (!is_local && loads.iter().all(is_beside_first)).then_some(loads)
    }

    /// Short vectors that are all shuffles of their own kind of vector.
    fn as_rearrangement(&mut self, values: &[Value], depth: u32) -> Option<Recipe> {
        let func = &*self.merger.func;
        let ty = func.ty(values[0]);
        let (lanes_each, count) = (ty.lane_count() as u16, values.len() as u16);
        let (mut sources, mut all) = ([Lanes::new(), Lanes::new()], Pattern::new());
        for (&value, position) in values.iter().zip(0..) {
            let Node::Shuffle { pattern, a, b } = func.node_of(value) else { return None };
            if func.ty(a) != ty || ty.bytes() != Machine::BLOCK_BYTES {
                return None;
            }
            all.extend(func.pattern(pattern).iter().map(|&lane| match lane {
                ANY_LANE => ANY_LANE,
                _ => (lane / lanes_each * count + position) * lanes_each + lane % lanes_each,
            }));
            sources[0].push(signed(func, a));
            sources[1].push(signed(func, b));
        }
        Some(Recipe::Rearrange { operands: sources.map(|source| self.pack(source, ty, depth)), pattern: all })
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
        let op = rows[0].0;
        let (ty, operand_type) = (func.ty(values[0]), func.ty(rows[0].1.first()?.value));
        let is_like_first = |(row, &value): (&(Op, Lanes), &Value)| {
            row.0 == op && func.ty(value) == ty && func.ty(row.1[0].value) == operand_type
        };
        if !has_vector_twin(op) || operand_type.is_mask() || !rows.iter().zip(values).all(is_like_first) {
            return None;
        }
        let (result, operands) = (joined(ty, values.len()), joined(operand_type, values.len()));
        if ty.is_vector() && operands.bytes() > machine.vector_bytes {
            return None;
        }
        if op.is_shift() {
            let count = rows[0].1[1].value;
            let can_shift = rows.iter().all(|row| row.1[1].value == count)
                && !func.ty(count).is_vector()
                && machine.has(op, result, func.ty(count));
            let shifted = rows.iter().map(|row| row.1[0]).collect();
            return can_shift.then(|| Recipe::Shift { op, operand: self.pack(shifted, ty, depth), count });
        }
        if !machine.has(op, result, operands) {
            return None;
        }
        if op.class() == Class::Commutative {
            line_up_operands(func, &mut rows);
        }
        if rows[0].1.iter().any(|operand| func.ty(operand.value) != operand_type)
            || operand_type.lane_count() != ty.lane_count()
        {
            return None;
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
