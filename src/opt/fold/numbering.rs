//! Finds an earlier instruction that computes the same expression.
//!
//! Every walk puts every pure instruction here, so this hash table holds only their numbers, and reads the
//! expressions from the function.

use crate::ir::{Class, Func, Inst, Link, Op, Type, TypeExt, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHasher;
use std::hash::{Hash, Hasher};

/// A pure operation, as far as value numbering cares.
#[derive(Clone, Copy)]
pub(super) struct Expression {
    op: Op,
    ty: Type,
    operands: [Value; 3],
}

impl Expression {
    /// The operands are padded as [`Func::padded_args`] pads them.
    #[inline(always)]
    pub(super) fn new(op: Op, ty: Type, operands: [Value; 3]) -> Self {
        Self { op, ty, operands }
    }

    #[inline(always)]
    fn is_computed_by(&self, func: &Func, inst: Inst) -> bool {
        let ([a, b, c, _], _) = func.padded_stored_args(inst);
        let has_operands = self.operands == [a, b, c] || self.operands == [b, a, c] && commutes(self.op, self.ty);
        has_operands && func.op(inst) == self.op && func.ty(func.result(inst)) == self.ty
    }
}

/// The order of two masks says which encloses which, so it is kept.
fn commutes(op: Op, ty: Type) -> bool {
    op.class() == Class::Commutative && !ty.is_mask()
}

pub(super) struct Numbering {
    /// The latest instruction with each hash. There is a power of two of them.
    latest: Vec<Link<Inst>>,
    /// The instruction before each that has the same hash.
    earlier: SecondaryMap<Inst, Link<Inst>>,
}

/// Where the instructions with one hash are listed.
#[derive(Clone, Copy)]
pub(super) struct Bucket(usize);

impl Numbering {
    pub(super) fn new(func: &Func) -> Self {
        Self { latest: vec![None.into(); (2 * func.inst_count()).next_power_of_two()], earlier: func.dense_map() }
    }

    #[inline(always)]
    pub(super) fn bucket(&self, expression: &Expression) -> Bucket {
        let [a, b, c] = expression.operands;
        let mut hasher = FxHasher::default();
        expression.op.hash(&mut hasher);
        // The first two operands may be swapped.
        hasher.write_u64(u64::from(a.as_u32().min(b.as_u32())) << 32 | u64::from(a.as_u32().max(b.as_u32())));
        hasher.write_u64(u64::from(c.as_u32()) << 32 | expression.ty.index() as u64);
        Bucket(hasher.finish() as usize & (self.latest.len() - 1))
    }

    /// The latest instruction for an expression.
    #[inline(always)]
    pub(super) fn find(&self, func: &Func, bucket: Bucket, expression: &Expression) -> Option<Inst> {
        let mut inst = self.latest[bucket.0].get()?;
        while !expression.is_computed_by(func, inst) {
            inst = self.earlier[inst].get()?;
        }
        Some(inst)
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, bucket: Bucket, inst: Inst) {
        self.earlier[inst] = std::mem::replace(&mut self.latest[bucket.0], inst.into());
    }
}
