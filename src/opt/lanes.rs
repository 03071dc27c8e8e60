//! Lane analysis: an address as a sum of uniform terms, varying terms, and a constant for each lane.
//!
//! `p[3*i + 1]` in a `foreach` has only uniform terms, and lane constants 12 apart, so it is a strided
//! access. `p[j]` and `p[j+1]` with a varying `j` have the same terms, so they are one run per lane.
//!
//! Arithmetic on 64 bits wraps just as an address does. A narrower index is taken apart where it is
//! known not to wrap: by its `nsw` promise or by its range. With `Policy::narrow_addresses` a wrapping
//! 32-bit index is taken apart too, but only small constants leave it: its terms are summed in 32 bits.

mod build;
mod linear;

pub(crate) use build::{Address, near_offset};
pub(crate) use linear::{Linear, Terms, gcd};

use super::range::Range;
use crate::ir::types::{I32, I64};
use crate::ir::{Func, Inst, Loops, Op, TypeExt, Value};
use linear::{Reading, Term};
use rustc_hash::FxHashMap;

/// A value with more terms than this, or further back, stays whole.
const MOST_TERMS: usize = 8;
const MOST_DEPTH: u32 = 24;
/// A constant this small can leave a wrapping index, since no usable index is that near to wrapping.
const SMALL: u64 = 1 << 15;

pub(crate) struct LaneAnalysis<'a> {
    loops: &'a Loops,
    narrow_addresses: bool,
    known: FxHashMap<(Value, Reading), Linear>,
}

impl<'a> LaneAnalysis<'a> {
    pub(crate) fn new(loops: &'a Loops, narrow_addresses: bool) -> Self {
        Self { loops, narrow_addresses, known: FxHashMap::default() }
    }

    /// Where each lane of a gather or a scatter goes, or where any other access starts.
    pub(crate) fn address(&mut self, func: &Func, access: Inst) -> Linear {
        let op = func.op(access);
        let at = op.address_operand().unwrap_or(0);
        let mut address = self.read(func, func.arg(access, at), Reading::Signed, 0);
        address.offset = address.offset.wrapping_add(op.mem().map_or(0, |mem| mem.offset.into()));
        match op {
            Op::Gather(_, scale) | Op::Scatter(_, scale) => {
                address.plus(self.extended(func, func.arg(access, at + 1), Reading::Signed, 0).scaled(scale.into()))
            }
            _ => address,
        }
    }

    /// A value that is extended to 64 bits.
    fn extended(&mut self, func: &Func, value: Value, reading: Reading, depth: u32) -> Linear {
        let ty = func.ty(value);
        let mut exact = self.read(func, value, reading, depth);
        // A signed scalar may be what an earlier pass made of a varying index.
        let may_wrap = if ty.is_vector() { exact.varying_stride(func).is_some() } else { reading == Reading::Signed };
        if self.narrow_addresses && ty.lane_type() == I32 && may_wrap {
            let mut wrapping = self.read(func, value, Reading::Wrapping, depth);
            let small =
                std::iter::once(&wrapping.offset).chain(&wrapping.lanes).all(|part| part.unsigned_abs() < SMALL);
            let gains = ty.is_vector() && wrapping.varying_stride(func).is_none() || wrapping.offset != exact.offset;
            if small && gains {
                wrapping.terms.wrapping_scale = 1;
                exact = Linear { assumes_natural: reading == Reading::Unsigned, ..wrapping };
            }
        }
        exact.terms.terms.iter_mut().for_each(|term| term.in_index |= ty.is_vector() && ty.lane_bits() < 64);
        exact
    }

    fn read(&mut self, func: &Func, value: Value, reading: Reading, depth: u32) -> Linear {
        if let Some(known) = self.known.get(&(value, reading)) {
            return known.clone();
        }
        let parts = (depth < MOST_DEPTH).then(|| self.take_apart(func, value, reading, depth + 1)).flatten();
        let parts = parts.map(|parts| if reading == Reading::Wrapping { parts.modulo_word() } else { parts });
        let linear = parts.filter(|parts| parts.terms.terms.len() <= MOST_TERMS).unwrap_or_else(|| {
            let is_natural = reading == Reading::Unsigned && Range::of(func, value).is_natural();
            Linear::term(value, if is_natural { Reading::Signed } else { reading })
        });
        self.known.insert((value, reading), linear.clone());
        linear
    }

    fn take_apart(&mut self, func: &Func, value: Value, reading: Reading, depth: u32) -> Option<Linear> {
        let (ty, (op, args)) = (func.ty(value), func.view(value));
        let number = |bits: u64| if reading == Reading::Unsigned { bits as i64 } else { ty.signed(bits) };
        match op {
            Op::Const(bits) => return Some(Linear { offset: number(bits), ..Linear::default() }),
            Op::Vconst(_) => {
                let lanes = func.constant_lanes(value)?;
                let offset = number(lanes[0]);
                let lanes = lanes.into_iter().map(|bits| number(bits).wrapping_sub(offset)).collect();
                return Some(Linear { offset, lanes, ..Linear::default() });
            }
            Op::Splat => return Some(self.read(func, args[0], reading, depth)),
            Op::ExtS | Op::ExtU if ty.lane_bits() == 64 => {
                let reading = if op == Op::ExtS { Reading::Signed } else { Reading::Unsigned };
                return Some(self.extended(func, args[0], reading, depth));
            }
            _ => {}
        }
        let factor = match op.wrapping() {
            Op::Add => 1,
            Op::Sub => -1,
            Op::Mul => func.signed_constant_of(args[1])?,
            Op::Shl => {
                1i64.checked_shl(func.constant_of(args[1]).filter(|&count| count < ty.lane_bits().into())? as u32)?
            }
            _ => return None,
        };
        let never_wraps = || {
            let exact = Range::before_wrapping(func, value).filter(|range| range.fits(ty));
            reading == Reading::Signed && op != op.wrapping()
                || exact.is_some_and(|range| reading == Reading::Signed || range.is_natural())
        };
        let inner = match reading {
            _ if ty.lane_bits() == 64 => Reading::Signed,
            Reading::Wrapping => Reading::Wrapping,
            _ => never_wraps().then_some(Reading::Signed)?,
        };
        if matches!(op.wrapping(), Op::Mul | Op::Shl) {
            return Some(self.offset(func, args[0], inner, depth).scaled(factor));
        }
        let first = self.read(func, args[0], inner, depth);
        let second = self.offset(func, args[1], inner, depth).scaled(factor);
        self.is_worth_parting(func, value, &first, &second).then(|| first.plus(second))
    }

    /// A value that is scaled, or added to a pointer. Only the whole of it is assumed to fit 32 bits,
    /// so in `(int64)j - first` nothing is assumed of `j`.
    fn offset(&mut self, func: &Func, value: Value, reading: Reading, depth: u32) -> Linear {
        let (ty, mut parts) = (func.ty(value), self.read(func, value, reading, depth));
        let is_wide_sum =
            ty.is_vector() && ty.lane_type() == I64 && matches!(func.op_of(value).wrapping(), Op::Add | Op::Sub);
        let (terms, is_far) = (&parts.terms.terms, parts.offset.unsigned_abs() >= SMALL);
        if !is_wide_sum || terms.len() <= 1 && !is_far {
            return parts;
        }
        let may_be_negative =
            |term: &Term| term.reading == Reading::Signed && !Range::of(func, term.value).is_natural();
        let lowers = |term: &Term| !term.wraps() && term.factor < 0 || parts.assumes_natural && may_be_negative(term);
        let subtracts = is_far && parts.offset < 0 || terms.iter().any(lowers);
        if terms.iter().any(Term::wraps) && (subtracts || parts.varying_stride(func).is_some()) {
            return Linear::term(value, Reading::Signed);
        }
        parts.terms.terms.iter_mut().for_each(|term| term.may_cancel = func.ty(term.value).is_vector());
        parts
    }

    /// A sum stays whole when its two sides are alike: rebuilding it could only make it longer.
    fn is_worth_parting(&self, func: &Func, sum: Value, first: &Linear, second: &Linear) -> bool {
        let kind = |term: &Term| (func.ty(term.value).is_vector(), self.loops.depth(func.def_block(term.value)));
        let mut kinds = first.terms.terms.iter().chain(&second.terms.terms).map(kind);
        let has_constants = [first, second].iter().any(|side| side.offset != 0 || !side.lanes.is_empty());
        let Some(one) = kinds.next() else { return true };
        let alike = if one.0 { kinds.all(|other| other.0) } else { kinds.all(|other| other == one) };
        has_constants || !alike || func.ty(sum).is_vector() && (!one.0 || func.ty(sum).lane_bits() == 64)
    }
}
