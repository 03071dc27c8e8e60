//! Scalar types and their arithmetic, on a value's bits. Nothing here is shared with the compiler.

use fastrand::Rng;
use std::cmp::Ordering;

/// In the order of promotion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ty {
    Bool,
    Int8,
    Uint8,
    Int16,
    Uint16,
    Int32,
    Uint32,
    Float16,
    Float,
    Int64,
    Uint64,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Min,
    Max,
}

fn half_value(bits: u64) -> f64 {
    let (exponent, fraction) = ((bits >> 10 & 31) as i32, (bits & 1023) as f64);
    let size = match exponent {
        0 => fraction * 2f64.powi(-24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1024.0 + fraction) * 2f64.powi(exponent - 25),
    };
    if bits >> 15 == 1 { -size } else { size }
}

fn half_bits(value: f64) -> u64 {
    let exponent = ((value.to_bits() >> 52 & 2047) as i32 - 1023).clamp(-14, 16);
    let steps = (value.abs() * 2f64.powi(10 - exponent)).round_ties_even().min(2048.0) as u64;
    let size = if value.is_nan() { 0x7e00 } else { ((((exponent + 14) as u64) << 10) + steps).min(0x7c00) };
    u64::from(value.is_sign_negative()) << 15 | size
}

impl Ty {
    pub const ALL: [Ty; 12] = {
        use Ty::*;
        [Bool, Int8, Uint8, Int16, Uint16, Int32, Uint32, Float16, Float, Int64, Uint64, Double]
    };

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Bool | Self::Int8 | Self::Uint8 => 8,
            Self::Int16 | Self::Uint16 | Self::Float16 => 16,
            Self::Int32 | Self::Uint32 | Self::Float => 32,
            Self::Int64 | Self::Uint64 | Self::Double => 64,
        }
    }

    pub fn bytes(self) -> usize {
        self.bits() as usize / 8
    }

    pub fn is_integer(self) -> bool {
        self != Self::Bool && !self.is_float()
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float16 | Self::Float | Self::Double)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Int8 | Self::Int16 | Self::Int32 | Self::Int64)
    }

    pub fn integer(self, bits: u64) -> i128 {
        let is_negative = self.is_signed() && bits >> (self.bits() - 1) == 1;
        i128::from(bits) - if is_negative { 1 << self.bits() } else { 0 }
    }

    pub fn float(self, bits: u64) -> f64 {
        match self {
            Self::Float16 => half_value(bits),
            Self::Float => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    pub fn of_integer(self, value: i128) -> u64 {
        match self {
            Self::Bool => (value != 0).into(),
            Self::Float => (value as f32).to_bits().into(),
            Self::Float16 | Self::Double => self.of_float(value as f64),
            _ => value.rem_euclid(1 << self.bits()) as u64,
        }
    }

    /// A value that an integer type cannot hold becomes 1, as the programs arrange.
    pub fn of_float(self, value: f64) -> u64 {
        match self {
            Self::Bool => (value != 0.0).into(),
            Self::Float16 => half_bits(value),
            Self::Float => (value as f32).to_bits().into(),
            Self::Double => value.to_bits(),
            _ if value > self.float_range().0 && value < self.float_range().1 => self.of_integer(value as i128),
            _ => 1,
        }
    }

    /// Every number strictly between these converts to this integer type.
    pub fn float_range(self) -> (f64, f64) {
        let top = 2f64.powi(self.bits() as i32 - i32::from(self.is_signed()));
        (if self.is_signed() { -top } else { 0.0 }, top)
    }

    pub fn convert(self, from: Ty, bits: u64) -> u64 {
        if from.is_float() { self.of_float(from.float(bits)) } else { self.of_integer(from.integer(bits)) }
    }

    /// The same bits for every NaN.
    pub fn canonical(self, bits: u64) -> u64 {
        if self.is_float() && self.float(bits).is_nan() { 1 } else { bits }
    }

    pub fn compare(self, a: u64, b: u64) -> Option<Ordering> {
        if self.is_float() {
            self.float(a).partial_cmp(&self.float(b))
        } else {
            Some(self.integer(a).cmp(&self.integer(b)))
        }
    }

    /// Gives nothing where the language gives no meaning. Signed integers wrap.
    pub fn apply(self, operator: Operator, a: u64, b: u64) -> Option<u64> {
        if self.is_float() {
            let (a, b) = (self.float(a), self.float(b));
            let results =
                [(Operator::Add, a + b), (Operator::Sub, a - b), (Operator::Mul, a * b), (Operator::Div, a / b)];
            return results.iter().find(|result| result.0 == operator).map(|result| self.of_float(result.1));
        }
        let (a, b) = (self.integer(a), self.integer(b));
        Some(self.of_integer(match operator {
            Operator::Div | Operator::Rem if b == 0 || b == -1 => return None,
            Operator::Shl | Operator::Shr if !(0..self.bits().into()).contains(&b) => return None,
            Operator::Add => a + b,
            Operator::Sub => a - b,
            Operator::Mul => a.wrapping_mul(b),
            Operator::Div => a / b,
            Operator::Rem => a % b,
            Operator::And => a & b,
            Operator::Or => a | b,
            Operator::Xor => a ^ b,
            Operator::Shl => a << b,
            Operator::Shr => a >> b,
            Operator::Min => a.min(b),
            Operator::Max => a.max(b),
        }))
    }

    /// The number of this type that is nearest to an integer.
    pub fn saturate(self, value: i128) -> u64 {
        let count = 1 << self.bits();
        let least = if self.is_signed() { -count / 2 } else { 0 };
        self.of_integer(value.clamp(least, least + count - 1))
    }

    /// Small values, values at the edges of the type, and any others.
    pub fn random_value(self, random: &mut Rng) -> u64 {
        const UNUSUAL_FLOATS: [f64; 6] = [0.0, -0.0, 1e-7, 6e4, -3e9, 1e19];
        let small = random.i128(-8..16);
        match random.u8(..8) {
            _ if self == Ty::Bool => random.bool().into(),
            0 if self.is_float() => self.of_float(UNUSUAL_FLOATS[random.usize(..UNUSUAL_FLOATS.len())]),
            1 | 2 if self.is_float() => self.of_float(f64::from(random.i32(..)) / 65536.0),
            _ if self.is_float() => self.of_float(small as f64 / 4.0),
            0 => self.of_integer((1 << (self.bits() - 1)) + small.signum()),
            1 => self.of_integer((1 << random.u32(..self.bits())) - random.i128(0..2)),
            2 | 3 => self.of_integer(random.u64(..).into()),
            _ => self.of_integer(small),
        }
    }

    pub fn to_bytes(self, cells: &[u64]) -> Vec<u8> {
        cells.iter().flat_map(|cell| cell.to_le_bytes().into_iter().take(self.bytes())).collect()
    }

    /// The value that these bytes begin with.
    pub fn read(self, bytes: &[u8]) -> u64 {
        let mut word = [0; 8];
        word[..self.bytes()].copy_from_slice(&bytes[..self.bytes()]);
        u64::from_le_bytes(word)
    }
}
