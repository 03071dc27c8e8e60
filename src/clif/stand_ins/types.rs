//! Scalar and vector types.

use std::fmt;

/// The low four bits say what a lane is. The rest count up from a scalar, by one for each doubling of the lanes.
/// The default is no type, which has no bits.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Type(u16);

const SCALAR: u16 = 0x70;
const TWICE_THE_LANES: u16 = 0x10;
const MOST_DOUBLINGS: u32 = 8;

pub(crate) const INVALID: Type = Type(0);
pub(crate) const I8: Type = Type(SCALAR + 4);
pub(crate) const I16: Type = Type(SCALAR + 5);
pub(crate) const I32: Type = Type(SCALAR + 6);
pub(crate) const I64: Type = Type(SCALAR + 7);
pub(crate) const I128: Type = Type(SCALAR + 8);
pub(crate) const F32: Type = Type(SCALAR + 10);
pub(crate) const F64: Type = Type(SCALAR + 11);
pub(crate) const I32X4: Type = Type(I32.0 + 2 * TWICE_THE_LANES);

impl Type {
    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0.into()
    }

    #[inline]
    pub(crate) fn lane_type(self) -> Self {
        if self.is_vector() { Self(SCALAR | (self.0 % TWICE_THE_LANES)) } else { self }
    }

    #[inline]
    pub(crate) fn log2_lane_count(self) -> u32 {
        (self.0.saturating_sub(SCALAR) / TWICE_THE_LANES).into()
    }

    #[inline]
    pub(crate) fn lane_count(self) -> u32 {
        1 << self.log2_lane_count()
    }

    #[inline]
    pub(crate) fn lane_bits(self) -> u32 {
        const BITS: [u8; 16] = [0, 0, 0, 0, 8, 16, 32, 64, 128, 0, 32, 64, 0, 0, 0, 0];
        BITS[usize::from(self.0 % TWICE_THE_LANES)].into()
    }

    #[inline]
    pub(crate) fn bits(self) -> u32 {
        self.lane_bits() * self.lane_count()
    }

    #[inline]
    pub(crate) fn bytes(self) -> u32 {
        self.bits() / 8
    }

    #[inline]
    pub(crate) fn is_vector(self) -> bool {
        self.0 >= SCALAR + TWICE_THE_LANES
    }

    /// Only Cranelift's own functions can have a vector whose length is known at run time.
    pub(crate) fn is_dynamic_vector(self) -> bool {
        false
    }

    /// Whether it is a scalar integer.
    #[inline]
    pub(crate) fn is_int(self) -> bool {
        matches!(self, I8 | I16 | I32 | I64 | I128)
    }

    /// Whether it is a scalar float.
    #[inline]
    pub(crate) fn is_float(self) -> bool {
        matches!(self, F32 | F64)
    }

    /// The type with this many times the lanes, if there is one.
    #[inline]
    pub(crate) fn by(self, factor: u32) -> Option<Self> {
        let doublings = factor.trailing_zeros();
        let exists =
            self != INVALID && factor.is_power_of_two() && self.log2_lane_count() + doublings <= MOST_DOUBLINGS;
        exists.then(|| Self(self.0 + doublings as u16 * TWICE_THE_LANES))
    }

    /// The integers of the same size and number.
    pub(crate) fn as_int(self) -> Self {
        match self.lane_type() {
            F32 => self.with_lanes_of(I32),
            F64 => self.with_lanes_of(I64),
            _ => self,
        }
    }

    fn with_lanes_of(self, scalar: Self) -> Self {
        Self(self.0 - self.lane_type().0 + scalar.0)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let letter = if self.lane_type().is_float() { 'f' } else { 'i' };
        write!(f, "{letter}{}", self.lane_bits())?;
        if self.is_vector() {
            write!(f, "x{}", self.lane_count())?;
        }
        Ok(())
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
