//! Lane analysis: an address as a sum of uniform terms, varying terms, and a constant for each lane.
//!
//! `p[3*i + 1]` in a `foreach` has only uniform terms, and lane constants 12 apart, so it is a strided
//! access. `p[j]` and `p[j+1]` with a varying `j` have the same terms, so they are one run per lane.
//!
//! Arithmetic on 64 bits wraps just as an address does. A narrower index is taken apart where it is
//! known not to wrap: by its `nsw` promise or by its range. With `Policy::narrow_addresses` a wrapping
//! 32-bit index is taken apart too, but only small constants leave it: its terms are summed in 32 bits.

use super::range::Range;
use crate::ir::types::{I32, I64};
use crate::ir::{Builder, Func, Inst, Loops, Mem, Op, TypeExt, Value};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

const MOST_TERMS: usize = 8;
const MOST_DEPTH: u32 = 24;
/// A constant this small can leave a wrapping index, since no usable index is that near to wrapping.
const SMALL: u64 = 1 << 15;

/// How a value is read as a 64-bit number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Reading {
    Signed,
    Unsigned,
    /// Only its low 32 bits matter.
    Wrapping,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Term {
    value: Value,
    reading: Reading,
    /// It came from a narrow varying index, so it may be needed to keep that index's sum small.
    in_index: bool,
    /// It is varying, and another part of a 64-bit sum may cancel it, so it cannot be assumed to be small.
    may_cancel: bool,
    factor: i64,
}

/// All of an address but its constants. Accesses with equal `Terms` are a known distance apart.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Terms {
    terms: SmallVec<[Term; 4]>,
    /// What the `Wrapping` terms' sum is scaled by, or 0 if there are none.
    wrapping_scale: u64,
}

/// An integer in each lane: `terms + offset + lanes[lane]`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Linear {
    pub(crate) terms: Terms,
    pub(crate) offset: i64,
    /// Starts with 0, and is empty when all lanes have 0.
    pub(crate) lanes: Vec<i64>,
}

/// An address as the machine forms it: `base + index * scale + offset`.
pub(crate) struct Address {
    pub(crate) base: Value,
    /// Lanes of `i32` or `i64`, with their scale. They include the lane constants.
    pub(crate) index: Option<(Value, u8)>,
}

pub(crate) fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Linear {
    fn term(value: Value, reading: Reading) -> Self {
        let terms = smallvec![Term { value, reading, in_index: false, may_cancel: false, factor: 1 }];
        Self { terms: Terms { terms, wrapping_scale: 0 }, ..Self::default() }
    }

    fn scaled(mut self, by: i64) -> Self {
        self.terms.terms.iter_mut().for_each(|term| term.factor = term.factor.wrapping_mul(by));
        self.terms.wrapping_scale = self.terms.wrapping_scale.wrapping_mul(by.unsigned_abs());
        self.offset = self.offset.wrapping_mul(by);
        self.lanes.iter_mut().for_each(|lane| *lane = lane.wrapping_mul(by));
        self
    }

    fn plus(mut self, other: Self) -> Self {
        let terms = &mut self.terms.terms;
        for term in other.terms.terms {
            match terms.iter_mut().find(|own| Term { factor: term.factor, ..**own } == term) {
                Some(own) => own.factor = own.factor.wrapping_add(term.factor),
                None => terms.push(term),
            }
        }
        terms.retain(|term| term.factor != 0);
        terms.sort_unstable();
        self.terms.wrapping_scale = gcd(self.terms.wrapping_scale, other.terms.wrapping_scale);
        self.offset = self.offset.wrapping_add(other.offset);
        self.lanes.resize(self.lanes.len().max(other.lanes.len()), 0);
        self.lanes.iter_mut().zip(other.lanes).for_each(|(own, lane)| *own = own.wrapping_add(lane));
        if self.lanes.iter().all(|&lane| lane == 0) {
            self.lanes.clear();
        }
        self
    }

    /// The same low 32 bits, with the smallest constants.
    fn modulo_word(mut self) -> Self {
        let factors = self.terms.terms.iter_mut().map(|term| &mut term.factor);
        factors.chain(&mut self.lanes).chain([&mut self.offset]).for_each(|number| *number = (*number as i32).into());
        self.plus(Self::default())
    }

    /// The constant part of one lane, without `offset`.
    pub(crate) fn lane(&self, lane: u32) -> i64 {
        self.lanes.get(lane as usize).copied().unwrap_or(0)
    }

    /// A number that divides the distance between any two lanes' addresses, if a term is varying.
    pub(crate) fn varying_stride(&self, func: &Func) -> Option<u64> {
        let varying = self.terms.terms.iter().filter(|term| func.ty(term.value).is_vector());
        let step = |term: &Term| match term.reading {
            // A sum that wraps keeps only the powers of two among its divisors.
            Reading::Wrapping => {
                self.terms.wrapping_scale
                    << (term.factor / self.terms.wrapping_scale.max(1) as i64).trailing_zeros().min(16)
            }
            _ => term.factor.unsigned_abs(),
        };
        let stride = varying.map(step).reduce(gcd)?;
        Some(self.lanes.iter().fold(stride, |stride, lane| gcd(stride, lane.unsigned_abs())))
    }

    /// Whether the lanes are neighbours of `bytes` each, in order.
    pub(crate) fn is_contiguous(&self, func: &Func, bytes: u32) -> bool {
        let in_order = self.lanes.iter().zip(0..).all(|(&offset, lane)| offset == lane * i64::from(bytes));
        !self.lanes.is_empty() && in_order && self.varying_stride(func).is_none()
    }

    /// Whether no two lanes' `bytes` can overlap.
    pub(crate) fn has_distinct_lanes(&self, func: &Func, bytes: u32) -> bool {
        // Varying terms move a lane by whole multiples of their stride, which cannot close these gaps.
        let stride = Self { lanes: Vec::new(), ..self.clone() }
            .varying_stride(func)
            .map(|stride| stride.clamp(1, 1 << 62) as i64);
        let mut places: Vec<i64> =
            self.lanes.iter().map(|&lane| stride.map_or(lane, |stride| lane.rem_euclid(stride))).collect();
        places.extend(stride);
        places.sort_unstable();
        !self.lanes.is_empty() && places.windows(2).all(|pair| pair[0].abs_diff(pair[1]) >= bytes.into())
    }

    /// The lanes, if the only varying term is one `i32` vector that is used as it is: its value and factor.
    pub(crate) fn sole_index(&self, func: &Func) -> Option<(Value, i64)> {
        let mut varying = self.terms.terms.iter().filter(|term| func.ty(term.value).is_vector());
        let (term, None) = (varying.next()?, varying.next()) else { return None };
        (term.reading != Reading::Wrapping).then_some((term.value, term.factor))
    }

    /// Each term's value and factor, with the value's range if that is what it is read as.
    pub(crate) fn parts<'a>(&'a self, func: &'a Func) -> impl Iterator<Item = (Value, i64, Option<Range>)> + 'a {
        self.terms.terms.iter().map(|term| {
            let ty = func.ty(term.value);
            let range = match term.reading {
                Reading::Signed => Some(Range::of(func, term.value)),
                Reading::Unsigned => Some(Range { low: 0, high: ty.lane_ones() as i64 }),
                Reading::Wrapping => None,
            };
            (term.value, term.factor, range)
        })
    }
}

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
                exact = wrapping;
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
                return Some(Linear { terms: Terms::default(), offset, lanes });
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
        let is_wrapping = |term: &Term| term.reading == Reading::Wrapping;
        let subtracts = is_far && parts.offset < 0 || terms.iter().any(|term| term.factor < 0 && !is_wrapping(term));
        if terms.iter().any(is_wrapping) && (subtracts || parts.varying_stride(func).is_some()) {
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

    /// Builds an address but for its offset. `lanes` is the lane count, for the index if it needs one.
    /// An address with only uniform terms gets no index unless `with_lanes`.
    pub(crate) fn build(&self, b: &mut Builder, address: &Linear, lanes: u32, with_lanes: bool) -> Address {
        let is_varying = |b: &Builder, term: &Term| b.ty(term.value).is_vector();
        let all = &address.terms.terms;
        if !with_lanes && !all.iter().any(|term| is_varying(b, term)) {
            return Address { base: self.sum_uniform(b, &address.terms), index: None };
        }
        let reach = address.lanes.iter().map(|lane| lane.unsigned_abs()).max().unwrap_or(0);
        let varying: SmallVec<[Term; 4]> = all.iter().filter(|term| is_varying(b, term)).copied().collect();
        let is_assumed = self.narrow_addresses && !varying.iter().any(|term| term.may_cancel);
        let is_word = |term: &Term| match b.ty(term.value).lane_bits() {
            32 => term.reading != Reading::Unsigned || is_assumed && term.factor.unsigned_abs() > 1,
            bits => bits < 32,
        };
        let is_narrow = varying.iter().all(is_word) && reach < 1 << 30;
        let scale_of = |terms: &[Term]| {
            let parts = terms.iter().map(|term| term.factor).chain(address.lanes.iter().copied());
            let wrapping = if terms.iter().any(|term| term.reading == Reading::Wrapping) {
                address.terms.wrapping_scale
            } else {
                0
            };
            1 << parts.fold(8 | wrapping as i64, |bits, part| bits | part).trailing_zeros()
        };
        let bound = |term: &Term| {
            let range = Range::of(b.func, term.value);
            let most = match term.reading {
                Reading::Unsigned if b.ty(term.value).lane_bits() < 32 => b.ty(term.value).lane_ones(),
                _ => range.high.unsigned_abs().max(range.low.saturating_add(1).unsigned_abs()),
            };
            u128::from(most) * u128::from(term.factor.unsigned_abs())
        };
        let is_exact = varying.iter().all(|term| term.reading != Reading::Wrapping)
            && is_narrow
            && varying.iter().map(bound).sum::<u128>() + u128::from(reach) < (scale_of(&varying) as u128) << 31;
        // Unless the varying terms fit on their own, the uniform ones beside them may be what keeps them small.
        let is_narrow = is_narrow && (is_exact || is_assumed);
        let joins = |term: &Term| {
            term.reading == Reading::Wrapping && varying.iter().any(|term| term.reading == Reading::Wrapping)
                || is_narrow && !is_exact && term.in_index
        };
        let (index, rest): (SmallVec<[Term; 4]>, _) =
            all.iter().copied().partition(|term| is_varying(b, term) || joins(term));
        let base = self.sum_uniform(b, &Terms { terms: rest, ..address.terms });
        let (ty, scale) = (if is_narrow { I32 } else { I64 }.lanes(lanes), scale_of(&index));
        let constants: Vec<u64> = (0..lanes).map(|lane| (address.lane(lane) / scale) as u64).collect();
        let mut sum = b.func.constant_vector(ty, &constants);
        let mut index = index;
        if !is_narrow {
            self.collapse_wrapping(b, &mut index, address.terms.wrapping_scale);
        }
        index.sort_by_key(|term| self.loops.depth(b.func.def_block(term.value)));
        for term in index {
            sum = add_term(b, sum, Term { factor: term.factor / scale, ..term });
        }
        Address { base, index: Some((sum, scale as u8)) }
    }

    /// Replaces the wrapping terms with their 32-bit sum.
    fn collapse_wrapping(&self, b: &mut Builder, terms: &mut SmallVec<[Term; 4]>, scale: u64) {
        let wrapping: SmallVec<[Term; 4]> =
            terms.iter().filter(|term| term.reading == Reading::Wrapping).copied().collect();
        let Some(lanes) = wrapping.iter().map(|term| b.ty(term.value).lane_count()).max() else { return };
        let factor = scale.max(1) as i64;
        let zero = b.constant(I32.lanes(lanes), 0);
        let value =
            wrapping.iter().fold(zero, |sum, &term| add_term(b, sum, Term { factor: term.factor / factor, ..term }));
        terms.retain(|term| term.reading != Reading::Wrapping);
        terms.push(Term { value, reading: Reading::Signed, in_index: true, may_cancel: false, factor });
    }

    /// Sums terms from the outermost loop's inwards, so that what a loop does not change can leave it.
    fn sum_uniform(&self, b: &mut Builder, terms: &Terms) -> Value {
        let mut list = terms.terms.clone();
        self.collapse_wrapping(b, &mut list, terms.wrapping_scale);
        list.sort_by_key(|term| (self.loops.depth(b.func.def_block(term.value)), term.factor != 1));
        let zero = b.constant(I64, 0);
        list.into_iter().fold(zero, |sum, term| add_term(b, sum, term))
    }
}

fn add_term(b: &mut Builder, sum: Value, term: Term) -> Value {
    let ty = b.ty(sum);
    let extend = if term.reading == Reading::Unsigned { Op::ExtU } else { Op::ExtS };
    let mut value = b.resize(extend, ty.lane_type(), term.value);
    let (op, factor) = if term.factor < 0 { (Op::Sub, term.factor.wrapping_neg()) } else { (Op::Add, term.factor) };
    // A factor of 12 is 3 and then 4: a machine's address has the second step for free.
    let scale = 1 << factor.trailing_zeros().min(3);
    if factor != scale {
        value = b.with_constant(Op::Mul, value, (factor / scale) as u64);
    }
    if scale != 1 {
        value = b.with_constant(Op::Shl, value, scale.ilog2().into());
    }
    if b.ty(value) != ty {
        value = b.splat(ty, value);
    }
    if op == Op::Add && b.func.constant_of(sum) == Some(0) { value } else { b.binary(op, sum, value) }
}

/// Splits an offset into what an access can hold, and a base that has the rest.
pub(crate) fn near_offset(b: &mut Builder, base: Value, offset: i64) -> (Value, i32) {
    match Mem::near(offset) {
        Some(offset) => (base, offset),
        None => (b.with_constant(Op::Add, base, offset as u64), 0),
    }
}
