//! The operations across lanes: casts, splats, extractions and insertions, and where a shuffle's bytes come from.

use super::shuffle::Wanted;
use super::{New, NotLegal, Translated, Translator};
use crate::analysis::range::Range;
use crate::ir::{ANY_LANE, Node, Op, Pattern, Type, TypeExt, Value};
use crate::isa::cranelift::neon;
use cranelift_codegen::ir::{InstBuilder, Opcode};

impl Translator<'_> {
    pub(super) fn cross_lane(&mut self, node: Node, ty: Type) -> Translated<New> {
        Ok(match node {
            Node::Bitcast { value } => {
                let value = self.get(value);
                self.cast(ty, value)
            }
            Node::Splat { scalar } => self.splat(ty, scalar),
            Node::Extract { lane, vector } => {
                let vector = self.get(vector);
                self.cursor.ins().extractlane(vector, lane)
            }
            Node::Insert { lane, vector, scalar } => self.insert(ty, vector, scalar, lane),
            Node::Shuffle { pattern, a, b } => {
                let sources = [self.get(a), self.get(b)];
                self.shuffle_bytes(ty, sources, self.wanted_bytes(ty, pattern))
            }
            Node::ByteLookup { table, indices } => self.look_up_bytes(table, indices),
            Node::Any { mask } => self.test_mask(mask, false),
            Node::All { mask } => self.test_mask(mask, true),
            Node::MaskBits { mask } => self.mask_bits(mask),
            Node::MaskFromBits { bits } => self.mask_from_bits(ty, bits),
            _ => return Err(NotLegal),
        })
    }

    fn wanted_bytes(&self, ty: Type, pattern: Pattern) -> Wanted {
        let (lanes, size) = (self.func.pattern(pattern), ty.lane_bytes() as usize);
        std::array::from_fn(|at| {
            let lane = lanes[at / size];
            (lane != ANY_LANE).then(|| (usize::from(lane) * size + at % size) as u8)
        })
    }

    /// A vector that has a value's first `bytes` side by side, and their offset there, which is a multiple of `bytes`.
    pub(super) fn first_bytes_of(&self, value: Value, bytes: u32) -> (Value, u32) {
        let shuffled = self.func.matches(value, Op::Bitcast).map_or(value, |[shuffled]| shuffled);
        if let Node::Shuffle { pattern, a, b } = self.func.node_of(shuffled)
            && self.is_local(shuffled)
        {
            let wanted = &self.wanted_bytes(self.ty(shuffled), pattern)[..bytes as usize];
            if let Some(start) = wanted[0].filter(|&start| u32::from(start) % bytes == 0)
                && wanted.iter().zip(start..).all(|(&source, next)| source == Some(next))
            {
                return (if start < 16 { a } else { b }, u32::from(start % 16));
            }
        }
        (value, 0)
    }

    /// The vector and the lane that a scalar has been taken from in this block, or has been loaded in.
    fn lane_behind(&mut self, scalar: Value) -> Option<(New, u8)> {
        match self.func.node_of(scalar) {
            Node::Extract { lane, vector } if self.is_local(scalar) => Some((self.get(vector), lane)),
            Node::Load { .. } => {
                self.rows.get(&self.func.def(scalar)?).map(|(first, lane)| (self.loaded_rows[first], *lane))
            }
            _ => None,
        }
    }

    fn splat(&mut self, ty: Type, scalar: Value) -> New {
        if let Some((vector, lane)) = self.lane_behind(scalar) {
            let size = ty.lane_bytes() as u8;
            return self.shuffle_bytes(ty, [vector; 2], std::array::from_fn(|at| Some(lane * size + at as u8 % size)));
        }
        let scalar = self.get(scalar);
        self.cursor.ins().splat(ty, scalar)
    }

    fn insert(&mut self, ty: Type, vector: Value, scalar: Value, lane: u8) -> New {
        if self.func.op_of(vector) == Op::Undef {
            return self.splat(ty, scalar);
        }
        let vector = self.get(vector);
        if self.is_neon()
            && let Some((source, from)) = self.lane_behind(scalar)
        {
            return self.neon(neon::move_lane(ty.lane_bytes(), lane.into(), from.into()), ty, &[vector, source]);
        }
        let scalar = self.get(scalar);
        self.cursor.ins().insertlane(vector, scalar, lane)
    }

    /// CLIF's look-up gives 0 for every index from 16 up, and ours only for a negative one.
    fn look_up_bytes(&mut self, table: Value, indices: Value) -> New {
        let is_in_range = Range::of(self.func, indices).is_within(0, 15);
        let (table, indices) = (self.get(table), self.get(indices));
        let indices = if is_in_range { indices } else { self.with(Opcode::Band, indices, 0x8f) };
        self.cursor.ins().swizzle(table, indices)
    }
}
