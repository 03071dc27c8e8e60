//! Terms: what a variable holds, in terms of the values of the IR.
//!
//! A value that no instruction needs is deleted, though a variable may still have it. If a debugger could compute it
//! again, its term then becomes that computation:
//!
//! ```text
//! v5 = iadd (splat v1), [0 1 2 3]      i is v5      =>      i is iadd(splat(v1), [0 1 2 3])
//! ```

use super::Points;
use crate::ir::body::Role;
use crate::ir::{Func, Op, Type, Value};
use cranelift_entity::{EntityRef, entity_impl};
use smallvec::{SmallVec, smallvec};

/// How many deleted instructions in a row a term takes the place of.
const MOST_DEPTH: u32 = 5;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Term(u32);
entity_impl!(Term, "term");

impl Term {
    /// The first term of every function.
    pub(crate) const UNKNOWN: Self = Self(0);
}

#[derive(Clone)]
pub(crate) enum TermData {
    Unknown,
    /// It may have been replaced or deleted since.
    Value(Value),
    /// The bits of each lane, or of all lanes if there is only one number.
    Constant(Type, SmallVec<[u64; 1]>),
    Composite(Form, SmallVec<[Term; 2]>),
    /// Stands for a value that a pass has yet to make. None is left when the pass ends.
    Placeholder(usize),
}

/// How a term is made of others.
#[derive(Clone, Copy)]
pub(crate) enum Form {
    /// The result, of this type, of an operation that [`can_recompute`] allows.
    Operation(Op, Type),
    /// A vector or a mask of this type, which has the first so many lanes of each operand.
    Registers { ty: Type, lanes_each: u32 },
    /// What is in memory at an address.
    Memory,
    /// What a stack slot would hold from this byte on, had it not left memory. Each operand is a `Cell`.
    Cells { start: i64 },
    /// Some bytes of a slot, which are the first bytes of the operand.
    Cell { start: u32, bytes: u32 },
}

impl TermData {
    pub(crate) fn of(form: Form, operand: Term) -> Self {
        Self::Composite(form, smallvec![operand])
    }
}

/// Whether a debugger may be able to compute a value from the operands of its instruction.
pub(crate) fn can_recompute(func: &Func, value: Value) -> bool {
    use Op::*;
    let Some(inst) = func.def(value) else { return false };
    match func.op(inst).wrapping() {
        Add | Sub | Mul | And | Or | Xor | Not | AndNot | Neg | Shl => true,
        Splat | Bitcast | ExtS | ExtU | Concat | Part(_) | Extract(_) | Insert(_) => true,
        Narrow => func.stored_args(inst).len() == 1,
        // This is how a mask becomes numbers.
        Select => func.each_arg(inst).skip(1).all(|arg| func.constant_of(arg).is_some()),
        _ => false,
    }
}

impl Func {
    /// Whether a value that is no alias is a parameter or a result in some block.
    pub(crate) fn is_in_function(&self, value: Value) -> bool {
        match self.def(value) {
            Some(inst) => self.block_of(inst).is_some(),
            None => self.as_param(value).is_some(),
        }
    }
}

impl Points {
    /// What a term's value has been replaced by, or itself. Gives `None` if it has been lost on the way.
    pub(crate) fn resolve(&self, func: &Func, mut value: Value) -> Option<Value> {
        loop {
            if self.lost.contains(&value) {
                return None;
            }
            match func.value_item(value).role {
                Role::Alias(original) => value = original,
                _ => return Some(value),
            }
        }
    }

    /// The value that a term is, if it is just one that is still in the function.
    pub(crate) fn value_of(&self, func: &Func, term: Term) -> Option<Value> {
        let TermData::Value(value) = self.terms[term] else { return None };
        self.resolve(func, value).filter(|&value| func.is_in_function(value))
    }

    /// Makes every term independent of a function's numbering, which is about to go. `replace` gives the new term for
    /// a value that is still in the function, and is no constant.
    pub(crate) fn move_terms(&mut self, func: &Func, mut replace: impl FnMut(&mut Self, Value) -> TermData) {
        for term in (0..self.terms.len()).map(Term::new) {
            if let TermData::Value(value) = self.terms[term] {
                self.terms[term] = self.moved_term(func, value, MOST_DEPTH, &mut replace);
            }
        }
        self.lost.clear();
    }

    fn moved_term(
        &mut self,
        func: &Func,
        value: Value,
        depth: u32,
        replace: &mut impl FnMut(&mut Self, Value) -> TermData,
    ) -> TermData {
        let Some(value) = self.resolve(func, value) else { return TermData::Unknown };
        if let Some(constant) = TermData::constant(func, value) {
            return constant;
        }
        if func.is_in_function(value) {
            return replace(self, value);
        }
        let Some(inst) = func.def(value).filter(|_| depth > 0 && can_recompute(func, value)) else {
            return TermData::Unknown;
        };
        let mut operands = SmallVec::new();
        for &arg in func.stored_args(inst) {
            match self.moved_term(func, arg, depth - 1, replace) {
                TermData::Unknown => return TermData::Unknown,
                operand => operands.push(self.terms.push(operand)),
            }
        }
        TermData::Composite(Form::Operation(func.op(inst).wrapping(), func.ty(value)), operands)
    }
}

impl TermData {
    /// The term for a value that is a constant.
    pub(crate) fn constant(func: &Func, value: Value) -> Option<Self> {
        if !func.is_constant(value) {
            return None;
        }
        let lanes = match func.constant_of(value) {
            Some(bits) => smallvec![bits],
            None => func.constant_lanes(value)?.into(),
        };
        Some(Self::Constant(func.ty(value), lanes))
    }
}
