//! Builds an address again from its terms: a scalar base, and an index that is as narrow as it can be.
//!
//! An index has 32 bits only where that is known to be enough, so every element of an array is in reach. In order:
//!
//! 1. The ranges of the varying terms prove that their sum fits.
//! 2. The object is a small slot or variable, so the whole offset fits, even if parts of it do not.
//! 3. The index as the program computes it has 32 bits, and the machine's scale does the rest.
//! 4. There is one varying term, and each lane's address is made in a scalar register, which has 64 bits. The
//!    term may also be such an index times a stride that is known only at run time.
//!
//! Anything else is summed in 64-bit lanes. An offset that the program computes in 32 bits, as it does into an array
//! of a known length, stays whole if its index may have been converted from NaN, and so makes it wrap.

use crate::analysis::bounds;
use crate::analysis::lanes::{Linear, Reading, Term, TermList, WrappedIndex, WrappedTerms};
use crate::analysis::range::Range;
use crate::ir::types::{I32, I64};
use crate::ir::{Builder, Func, Loops, Mem, Module, Node, Op, Type, TypeExt, Value};

/// The largest scale that a machine's address has.
const MOST_SCALE: i64 = 8;
/// How far back an index is followed.
const MOST_DEPTH: u32 = 8;
/// A constant below this, with an offset inside a small object, still fits 32 bits.
const SMALL_CONSTANT: u64 = 1 << 29;

/// An address as `base + offset`, with an offset that an access can hold.
#[derive(Clone, Copy)]
pub(crate) struct Base {
    pub(crate) value: Value,
    pub(crate) offset: i32,
}

/// An address for each lane: `base + index[lane] * stride * scale + lane_offsets[lane]`.
pub(crate) struct Indexed {
    pub(crate) base: Base,
    /// Lanes of 32 or 64 bits. For [`Consumer::Vector`] they are signed, the scale is one that a machine's address
    /// has, and there are no lane offsets.
    pub(crate) index: Value,
    pub(crate) reading: Reading,
    pub(crate) scale: i64,
    /// A scalar of 64 bits. Only [`Consumer::Scalars`] gets one.
    pub(crate) stride: Option<Value>,
    /// Empty when the index includes them.
    pub(crate) lane_offsets: Vec<i64>,
}

/// What takes an index.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Consumer {
    /// A gather or a scatter.
    Vector,
    /// An access for each lane.
    Scalars,
}

pub(crate) struct AddressBuilder<'a, 'f> {
    pub(crate) b: &'a mut Builder<'f>,
    pub(crate) loops: &'a Loops,
    /// The mask of the access, if it has one.
    pub(crate) mask: Option<Value>,
}

impl AddressBuilder<'_, '_> {
    /// Builds an address that has no varying term, but for its lane constants.
    pub(crate) fn uniform(&mut self, address: &Linear) -> Base {
        let (mut terms, mut offset) = (address.terms.exact.clone(), address.offset);
        if let (Some(wrapped), Some(index)) = (&address.terms.wrapped, &address.wrapped) {
            let value = self.wrapped_index(wrapped, index);
            terms.push(Term { value, reading: Reading::Signed, factor: wrapped.scale });
            offset = offset.wrapping_sub(index.offset.wrapping_mul(wrapped.scale));
        }
        self.base(terms, address.pointer, offset)
    }

    /// Builds an address for this many lanes, from its form and from the same address as it is written.
    pub(crate) fn indexed(
        &mut self,
        module: &Module,
        (address, written): (&Linear, &Linear),
        lanes: u32,
        consumer: Consumer,
    ) -> Indexed {
        let func = &*self.b.func;
        let (words, wide) = (I32.lanes(lanes), I64.lanes(lanes));
        let is_varying = |func: &Func, term: &Term| term.is_varying(func);
        if !address.has_varying_term(func) {
            let constants = Linear { lanes: address.lanes.clone(), ..Linear::default() };
            let ty = if varying_part_fits_word(func, &constants) { words } else { wide };
            return Indexed { base: self.uniform(address), ..self.summed(&constants, ty, is_varying) };
        }
        let exact = if has_offset_that_may_wrap(func, written) { written.clone() } else { address.exact() };
        if varying_part_fits_word(func, &exact) {
            return self.summed(&exact, words, is_varying);
        }
        if exact.offset.unsigned_abs() < SMALL_CONSTANT && bounds::of(func, module, &exact).is_some() {
            return self.summed(&exact, words, |_, term| Some(term.value) != exact.pointer);
        }
        if varying_part_fits_word(func, written) {
            return self.summed(written, words, is_varying);
        }
        for form in [&exact, written] {
            if let Some(indexed) = self.by_sole_term(form, consumer) {
                return indexed;
            }
        }
        let varying_terms = |form: &Linear| form.terms.exact.iter().filter(|term| term.is_varying(self.b.func)).count();
        let shorter = if varying_terms(written) < varying_terms(&exact) { written } else { &exact };
        self.summed(shorter, wide, is_varying)
    }

    /// Sums the lane constants, and the terms that `is_in_index` picks, in lanes of type `ty`.
    fn summed(&mut self, address: &Linear, ty: Type, is_in_index: impl Fn(&Func, &Term) -> bool) -> Indexed {
        let (mut terms, rest): (TermList, TermList) =
            address.terms.exact.iter().copied().partition(|term| is_in_index(self.b.func, term));
        let base = self.base(rest, address.pointer, address.offset);
        let scale = common_scale(&terms, &address.lanes);
        let constants: Vec<u64> = (0..ty.lane_count()).map(|lane| (address.lane(lane) / scale) as u64).collect();
        let mut index = self.b.func.constant_vector(ty, &constants);
        terms.sort_by_key(|term| self.loop_depth(term));
        for term in terms {
            index = self.add_term(index, Term { factor: term.factor / scale, ..term });
        }
        Indexed { base, index, reading: Reading::Signed, scale, stride: None, lane_offsets: Vec::new() }
    }

    /// Takes the only varying term as the index, if it has 32 bits and the consumer can do the rest.
    fn by_sole_term(&mut self, address: &Linear, consumer: Consumer) -> Option<Indexed> {
        let term = address.sole_varying_term(self.b.func)?;
        let is_usable = match consumer {
            Consumer::Scalars => address.lanes.iter().all(|lane| lane.unsigned_abs() < SMALL_CONSTANT),
            Consumer::Vector => address.lanes.is_empty() && common_scale(&[term], &[]) == term.factor,
        };
        if !is_usable {
            return None;
        }
        let (wide, stride) = match self.b.func.node_of(term.value) {
            _ if consumer == Consumer::Vector || self.b.ty(term.value).lane_type() != I64 => (term.value, None),
            Node::Mul { a, b } | Node::MulNsw { a, b } => match [a, b].map(|own| self.b.func.matches(own, Op::Splat)) {
                [_, Some([stride])] => (a, Some(stride)),
                [Some([stride]), _] => (b, Some(stride)),
                _ => return None,
            },
            _ => (term.value, None),
        };
        let ((mut index, mut reading), mut offset) = (self.as_word(wide, term.reading)?, address.offset);
        if consumer == Consumer::Vector && reading == Reading::Unsigned {
            // The index less 2^31 is signed, and the base makes up for it.
            (index, reading) = (self.b.with_constant(Op::Xor, index, 1 << 31), Reading::Signed);
            offset = offset.wrapping_add(term.factor << 31);
        }
        let rest = address.terms.exact.iter().copied().filter(|&other| other != term).collect();
        let base = self.base(rest, address.pointer, offset);
        Some(Indexed { base, index, reading, scale: term.factor, stride, lane_offsets: address.lanes.clone() })
    }

    /// A value as lanes of 32 bits, and how to extend them again. `reading` is for one that has such lanes already.
    fn as_word(&mut self, value: Value, reading: Reading) -> Option<(Value, Reading)> {
        let (func, ty) = (&*self.b.func, self.b.ty(value));
        let is_word = |value: Value| func.ty(value).lane_type() == I32;
        match func.node_of(value) {
            _ if is_word(value) => Some((value, reading)),
            _ if ty.lane_type() != I64 => None,
            Node::ExtS { value } if is_word(value) => Some((value, Reading::Signed)),
            Node::ExtU { value } if is_word(value) => Some((value, Reading::Unsigned)),
            Node::And { a, b } if func.constant_of(b) == Some(u32::MAX.into()) => {
                Some((self.b.op(Op::Narrow, ty.with_lane(I32), &[a]), Reading::Unsigned))
            }
            _ => None,
        }
    }

    /// Sums terms from the outermost loop's inwards, so that what a loop does not change can leave it.
    /// The sum keeps the origin of `pointer`.
    fn base(&mut self, mut terms: TermList, pointer: Option<Value>, offset: i64) -> Base {
        terms.sort_by_key(|term| (self.loop_depth(term), term.factor != 1));
        let mut sum = self.b.constant(I64, 0);
        let mut is_pointer = false;
        for term in terms {
            sum = if Some(term.value) == pointer {
                is_pointer = true;
                if self.is_zero(sum) { term.value } else { self.b.binary(Op::PtrAdd, term.value, sum) }
            } else if is_pointer {
                let bytes = self.term(I64, term);
                self.b.binary(Op::PtrAdd, sum, bytes)
            } else {
                self.add_term(sum, term)
            };
        }
        match Mem::near(offset) {
            Some(offset) => Base { value: sum, offset },
            None => {
                let add = if is_pointer { Op::PtrAdd } else { Op::Add };
                Base { value: self.b.with_constant(add, sum, offset as u64), offset: 0 }
            }
        }
    }

    /// The widened index that lane 0 would have, if it were its constant distance from the lanes that are on.
    /// Lane 0 itself may be off, and on the other side of the wrap, so the first lane that is on gives the index.
    fn wrapped_index(&mut self, wrapped: &WrappedTerms, index: &WrappedIndex) -> Value {
        let mut terms = wrapped.terms.clone();
        terms.sort_by_key(|term| self.loop_depth(term));
        let mut sum = self.b.constant(I32, 0);
        for term in terms {
            sum = self.add_term(sum, term);
        }
        sum = self.b.with_constant(Op::Add, sum, index.offset as u64);
        let extension = wrapped.reading.extension();
        let Some(mask) = self.mask.filter(|&mask| !index.lanes.is_empty() && self.b.func.constant_of(mask) != Some(1))
        else {
            return self.b.resize(extension, I64, sum);
        };
        let constant = self.constant_of_first_active_lane(&index.lanes, mask);
        let narrow_constant = self.b.resize(Op::ExtS, I32, constant);
        let active_index = self.b.binary(Op::Add, sum, narrow_constant);
        let active_index = self.b.resize(extension, I64, active_index);
        self.b.binary(Op::Sub, active_index, constant)
    }

    /// One of `constants`, as an `i64`. If no lane is on, it is the first.
    fn constant_of_first_active_lane(&mut self, constants: &[i64], mask: Value) -> Value {
        let bits = self.b.op(Op::MaskBits, I64, &[mask]);
        let lane = self.b.unary(Op::Ctz, bits);
        let lane = self.b.with_constant(Op::And, lane, constants.len() as u64 - 1);
        let step = constants[1];
        if constants.iter().zip(0..).all(|(&constant, lane)| constant == lane * step) {
            return self.b.with_constant(Op::Mul, lane, step as u64);
        }
        let bits: Vec<u64> = constants.iter().map(|&constant| constant as u64).collect();
        let table = self.b.func.constant_vector(I32.lanes(bits.len() as u32), &bits);
        let lane = self.b.resize(Op::ExtS, I32, lane);
        let constant = self.b.op(Op::ExtractAt, I32, &[table, lane]);
        self.b.resize(Op::ExtS, I64, constant)
    }

    fn add_term(&mut self, sum: Value, term: Term) -> Value {
        let ty = self.b.ty(sum);
        if term.factor < 0 {
            let subtracted = self.term(ty, Term { factor: term.factor.wrapping_neg(), ..term });
            return self.b.binary(Op::Sub, sum, subtracted);
        }
        let added = self.term(ty, term);
        if self.is_zero(sum) { added } else { self.b.binary(Op::Add, sum, added) }
    }

    /// A term's value, with the type `ty`.
    fn term(&mut self, ty: Type, term: Term) -> Value {
        let value = self.b.resize(term.reading.extension(), ty.lane_type(), term.value);
        let value = scaled(self.b, value, term.factor);
        if self.b.ty(value) == ty { value } else { self.b.splat(ty, value) }
    }

    fn is_zero(&self, value: Value) -> bool {
        self.b.func.constant_of(value) == Some(0)
    }

    fn loop_depth(&self, term: &Term) -> u32 {
        self.loops.depth(self.b.func.def_block(term.value))
    }
}

/// Multiplies by a constant. A factor of 12 is 3 and then 4, since a machine's address has the second step for free.
pub(crate) fn scaled(b: &mut Builder, mut value: Value, factor: i64) -> Value {
    let scale = 1 << factor.trailing_zeros().min(MOST_SCALE.ilog2());
    if factor != scale {
        value = b.with_constant(Op::Mul, value, (factor / scale) as u64);
    }
    if scale != 1 {
        value = b.with_constant(Op::Shl, value, scale.ilog2().into());
    }
    value
}

/// The largest scale of a machine's address that divides these terms and lane constants.
fn common_scale(terms: &[Term], lanes: &[i64]) -> i64 {
    let parts = terms.iter().map(|term| term.factor).chain(lanes.iter().copied());
    1 << parts.fold(MOST_SCALE, |bits, part| bits | part).trailing_zeros()
}

/// Whether a term counts bytes, and is a product that the index of a NaN would take past its 32 bits.
fn has_offset_that_may_wrap(func: &Func, written: &Linear) -> bool {
    written.terms.exact.iter().any(|&Term { value, factor, .. }| {
        let ty = func.ty(value);
        let is_offset = factor == 1 && func.op_of(value) == Op::MulNsw && ty.is_vector() && ty.lane_type() == I32;
        let fits = || Range::before_wrapping(func, value).is_some_and(|range| range.fits(ty));
        is_offset && may_come_from_nan(func, value, MOST_DEPTH) && !fits()
    })
}

/// Whether an integer may hold the sign bit that converting a NaN gives. What is loaded is taken not to.
fn may_come_from_nan(func: &Func, value: Value, depth: u32) -> bool {
    let (op, args) = func.view(value);
    let from_operands = || depth == 0 || args.iter().any(|&arg| may_come_from_nan(func, arg, depth - 1));
    match op.wrapping() {
        Op::ToS | Op::ToU | Op::Param | Op::Call(..) | Op::CallIndirect(_) => !func.ty(value).is_mask(),
        Op::Add | Op::Sub | Op::Mul | Op::Neg | Op::Shl | Op::MinS | Op::MaxS | Op::Abs => from_operands(),
        Op::Select | Op::Splat | Op::Concat | Op::Part(_) => from_operands(),
        _ => false,
    }
}

/// Whether the varying terms and the lane constants of an exact address are a signed 32-bit index times a scale.
fn varying_part_fits_word(func: &Func, address: &Linear) -> bool {
    let varying: TermList = address.terms.exact.iter().copied().filter(|term| term.is_varying(func)).collect();
    let constant = |lane: Option<&i64>| i128::from(lane.copied().unwrap_or(0));
    let (mut low, mut high) = (constant(address.lanes.iter().min()), constant(address.lanes.iter().max()));
    for term in &varying {
        let (least, greatest) = term.range(func);
        (low, high) = (low.saturating_add(least), high.saturating_add(greatest));
    }
    let scale = i128::from(common_scale(&varying, &address.lanes));
    i32::try_from(low / scale).is_ok() && i32::try_from(high / scale).is_ok()
}
