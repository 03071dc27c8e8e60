//! One vector of a tree: the scalars that it stands for, how it is made, and what that costs.

use crate::ir::{Access, Builder, Func, Inst, Node, Op, Type, TypeExt, Value, Values};
use smallvec::SmallVec;

/// A scalar, or its negation.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Signed {
    pub(super) value: Value,
    pub(super) is_negated: bool,
}

pub(super) type Lanes = SmallVec<[Signed; 4]>;
pub(super) type Pattern = SmallVec<[u16; 8]>;

/// How a pack is made. Other packs go by their position in the tree.
pub(super) enum Recipe {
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
    /// From other packs: the shuffles of short vectors, all done at once.
    Rearrange {
        operands: [usize; 2],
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

pub(super) struct Pack {
    pub(super) lanes: Lanes,
    pub(super) ty: Type,
    pub(super) recipe: Recipe,
}

/// The type that holds some scalars, or some short vectors.
pub(super) fn joined(ty: Type, count: usize) -> Type {
    ty.lanes(ty.lane_count() * count as u32)
}

impl Pack {
    pub(super) fn cost(&self, func: &Func) -> usize {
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
            Recipe::Operation { .. } | Recipe::Shift { .. } | Recipe::Rearrange { .. } => 1,
            Recipe::Insert => 3 * self.lanes.iter().filter(|lane| !func.is_constant(lane.value)).count() / 2,
        }
    }

    /// Gives a vector of the right size, whose lanes may have another type.
    pub(super) fn build(&self, b: &mut Builder, vectors: &[Value]) -> Value {
        let (ty, first) = (self.ty, self.lanes[0].value);
        let own_type = ty.with_lane(b.ty(first).lane_type());
        match self.recipe {
            Recipe::Constant => self.constant_part(b),
            Recipe::Splat => match b.func.node_of(first) {
                Node::Splat { scalar } => b.splat(own_type, scalar),
                _ if b.ty(first).is_vector() => self.concatenate(b),
                _ => b.splat(own_type, first),
            },
            Recipe::Load { lowest, elements, ref pattern, anchor } => {
                let (mem, bytes) = (lowest.mem.plain(), elements * ty.lane_bytes());
                let op = if elements.is_power_of_two() { Op::Load(mem) } else { Op::LoadPart(mem, bytes as u16) };
                let loaded = b.func.before(anchor).op(op, ty.lanes(elements.next_power_of_two()), &[lowest.address]);
                b.shuffle(loaded, loaded, pattern)
            }
            Recipe::Shuffle { vector, ref pattern } => b.shuffle(vector, vector, pattern),
            Recipe::Rearrange { operands: [first, second], ref pattern } => {
                b.shuffle(vectors[first], vectors[second], pattern)
            }
            Recipe::Operation { op, ref operands } => {
                let args: Values = operands.iter().map(|&operand| vectors[operand]).collect();
                b.op(op, own_type, &args)
            }
            Recipe::Shift { op, operand, count } => b.binary(op, vectors[operand], count),
            Recipe::Negate { operand } => self.negate(b, vectors[operand]),
            Recipe::Insert if b.ty(first).is_vector() => self.concatenate(b),
            Recipe::Insert => self.insert(b),
        }
    }

    /// How many lanes of the vector each scalar takes.
    fn lanes_each(&self) -> usize {
        self.ty.lane_count() as usize / self.lanes.len()
    }

    /// The scalars that are constants, with zeros for the others.
    fn constant_part(&self, b: &mut Builder) -> Value {
        let bits_of = |lane: &Signed| b.func.constant_lanes(lane.value).unwrap_or_else(|| vec![0; self.lanes_each()]);
        let bits: Vec<u64> = self.lanes.iter().flat_map(bits_of).collect();
        b.func.constant_vector(self.ty, &bits)
    }

    fn negate(&self, b: &mut Builder, vector: Value) -> Value {
        if self.ty.has_float_lanes() && self.lanes.iter().all(|lane| lane.is_negated) {
            return b.unary(Op::FNeg, vector);
        }
        let sign_of = |lane: &Signed| u64::from(lane.is_negated) << (self.ty.lane_bits() - 1);
        let signs: Vec<u64> =
            self.lanes.iter().flat_map(|lane| std::iter::repeat_n(sign_of(lane), self.lanes_each())).collect();
        let signs = b.func.constant_vector(self.ty, &signs);
        b.binary(Op::Xor, vector, signs)
    }

    fn concatenate(&self, b: &mut Builder) -> Value {
        let part_type = self.ty.lanes(self.lanes_each() as u32);
        let parts: Values = self.lanes.iter().map(|lane| b.bitcast(part_type, lane.value)).collect();
        b.concat(&parts)
    }

    fn insert(&self, b: &mut Builder) -> Value {
        let has_constants = self.lanes.iter().any(|lane| b.func.is_constant(lane.value));
        let mut vector = if has_constants { self.constant_part(b) } else { b.undef(self.ty) };
        for (lane, position) in self.lanes.iter().zip(0..) {
            if !b.func.is_constant(lane.value) {
                let scalar = b.bitcast(self.ty.lane_type(), lane.value);
                vector = b.binary(Op::Insert(position), vector, scalar);
            }
        }
        vector
    }
}
