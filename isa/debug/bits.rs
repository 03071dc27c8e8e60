//! A value as a debugger can put it together: some bits from a register, some from memory, and some computed.

use gimli::DwOp;
use smallvec::{SmallVec, smallvec};

/// A longer computation is not worth its room in the object.
const MOST_STEPS: usize = 24;

/// One step of DWARF's stack machine, on numbers of 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Constant(u64),
    /// Pushes a register plus an offset.
    Register(u16, i64),
    /// Pushes what the stack pointer was before the call, plus an offset.
    Frame(i64),
    /// Replaces an address by so many bytes from there.
    Load(u8),
    Operation(DwOp),
}

pub(super) type Steps = SmallVec<[Step; 2]>;

/// DWARF has one number for all widths of a vector register, and debuggers differ in which they take it for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct VectorRegister {
    pub(crate) number: u16,
    /// How many of its bytes gdb reaches by that number.
    pub(crate) gdb_bytes: u8,
    pub(crate) lldb_bytes: u8,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Piece {
    pub(crate) bits: u64,
    pub(crate) source: Source,
}

/// Where a piece is. An offset counts bits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    Missing,
    /// Of at most 64 bits, as is a computed one.
    Constant(u64),
    /// The low bits of what the steps leave on the stack.
    Computed(Steps),
    Scalar {
        register: u16,
        offset: u64,
    },
    Vector {
        register: VectorRegister,
        offset: u64,
    },
    Memory {
        address: Steps,
        offset: u64,
    },
}

fn low_bits(number: u64, bits: u64) -> u64 {
    if bits < 64 { number & ((1 << bits) - 1) } else { number }
}

/// Steps that go on from others with an operation on a constant.
fn then(mut steps: Steps, constant: u64, op: DwOp) -> Steps {
    steps.extend([Step::Constant(constant), Step::Operation(op)]);
    steps
}

/// Steps that give an address so many bytes further on.
pub(super) fn advanced(address: &Steps, bytes: u64) -> Steps {
    match address[..] {
        _ if bytes == 0 => address.clone(),
        [Step::Register(register, offset)] => smallvec![Step::Register(register, offset.wrapping_add(bytes as i64))],
        [Step::Frame(offset)] => smallvec![Step::Frame(offset.wrapping_add(bytes as i64))],
        _ => then(address.clone(), bytes, gimli::DW_OP_plus),
    }
}

impl Piece {
    pub(super) fn missing(bits: u64) -> Self {
        Self { bits, source: Source::Missing }
    }

    pub(super) fn constant(bits: u64, number: u64) -> Self {
        Self { bits, source: Source::Constant(low_bits(number, bits)) }
    }

    pub(super) fn computed(bits: u64, steps: Option<Steps>) -> Self {
        Self { bits, source: steps.filter(|steps| steps.len() <= MOST_STEPS).map_or(Source::Missing, Source::Computed) }
    }

    fn slice(&self, start: u64, bits: u64) -> Self {
        let source = match self.source.clone() {
            Source::Constant(number) => return Self::constant(bits, number >> start),
            Source::Computed(steps) if start > 0 => Source::Computed(then(steps, start, gimli::DW_OP_shr)),
            Source::Scalar { register, offset } => Source::Scalar { register, offset: offset + start },
            Source::Vector { register, offset } => Source::Vector { register, offset: offset + start },
            Source::Memory { address, offset } => Source::Memory { address, offset: offset + start },
            same @ (Source::Missing | Source::Computed(_)) => same,
        };
        Self { bits, source }
    }

    /// Steps that push it, with anything in the bits above. DWARF cannot compute with a lane of a vector register.
    pub(super) fn steps(&self) -> Option<Steps> {
        let (steps, shift): (Steps, u64) = match &self.source {
            Source::Missing | Source::Vector { .. } => return None,
            &Source::Constant(number) => (smallvec![Step::Constant(number)], 0),
            Source::Computed(steps) => (steps.clone(), 0),
            &Source::Scalar { register, offset } => (smallvec![Step::Register(register, 0)], offset),
            Source::Memory { address, offset } => {
                let bytes = Some((offset % 8 + self.bits).div_ceil(8)).filter(|&bytes| bytes <= 8)?;
                let mut steps = advanced(address, offset / 8);
                steps.push(Step::Load(bytes as u8));
                (steps, offset % 8)
            }
        };
        Some(if shift == 0 { steps } else { then(steps, shift, gimli::DW_OP_shr) })
    }

    /// The result of an operation whose low bits depend only on the low bits of its operands.
    pub(super) fn combined(&self, op: DwOp, other: &Self) -> Self {
        let steps = match (&self.source, op, &other.source) {
            (&Source::Constant(a), gimli::DW_OP_plus, &Source::Constant(b)) => {
                return Self::constant(self.bits, a.wrapping_add(b));
            }
            (_, gimli::DW_OP_plus, &Source::Constant(bytes)) => self.steps().map(|steps| advanced(&steps, bytes)),
            _ => self.steps().zip(other.steps()).map(|(mut steps, others)| {
                steps.extend(others.into_iter().chain([Step::Operation(op)]));
                steps
            }),
        };
        Self::computed(self.bits, steps)
    }

    /// With zeros above it.
    pub(super) fn zero_extended(&self, bits: u64) -> Bits {
        match (&self.source, self.steps()) {
            (&Source::Constant(number), _) => Self::constant(bits, number).into(),
            (Source::Vector { .. }, _) => [self.clone(), Self::constant(bits - self.bits, 0)].into_iter().collect(),
            (_, steps) => {
                let ones = low_bits(u64::MAX, self.bits);
                Self::computed(bits, steps.map(|steps| then(steps, ones, gimli::DW_OP_and))).into()
            }
        }
    }

    /// With copies of its highest bit above it.
    pub(super) fn sign_extended(&self, bits: u64) -> Self {
        let unused = 64 - self.bits;
        if let Source::Constant(number) = self.source {
            return Self::constant(bits, ((number << unused) as i64 >> unused) as u64);
        }
        let extend = |steps| then(then(steps, unused, gimli::DW_OP_shl), unused, gimli::DW_OP_shra);
        Self::computed(bits, self.steps().map(extend))
    }

    /// For a lane of a mask, whose bits are all alike: as many of those as are wanted.
    pub(super) fn as_mask_lane(&self, bits: u64) -> Bits {
        match self.source {
            _ if bits <= self.bits => self.slice(0, bits).into(),
            Source::Vector { .. } => std::iter::repeat_n(self.clone(), (bits / self.bits) as usize).collect(),
            _ => self.slice(0, 1).sign_extended(bits).into(),
        }
    }

    /// For a lane of a mask: 0 or 1.
    pub(super) fn as_number(&self, bits: u64) -> Bits {
        self.slice(0, 1).zero_extended(bits)
    }
}

/// Pieces, from the lowest bits up.
#[derive(Clone, Debug, Default)]
pub(super) struct Bits(pub(super) SmallVec<[Piece; 1]>);

impl From<Piece> for Bits {
    fn from(piece: Piece) -> Self {
        Self(smallvec![piece])
    }
}

impl FromIterator<Piece> for Bits {
    fn from_iter<I: IntoIterator<Item = Piece>>(pieces: I) -> Self {
        let mut bits = Self::default();
        pieces.into_iter().for_each(|piece| bits.push(piece));
        bits
    }
}

impl FromIterator<Bits> for Bits {
    fn from_iter<I: IntoIterator<Item = Bits>>(parts: I) -> Self {
        parts.into_iter().flat_map(|part| part.0).collect()
    }
}

impl Bits {
    /// A piece that goes on where the last one ends becomes part of that.
    pub(super) fn push(&mut self, piece: Piece) {
        let goes_on = |last: &Piece| {
            let can_grow = !matches!(last.source, Source::Constant(_) | Source::Computed(_));
            can_grow && last.slice(last.bits, piece.bits) == piece
        };
        match self.0.last_mut() {
            _ if piece.bits == 0 => {}
            Some(last) if goes_on(last) => last.bits += piece.bits,
            _ => self.0.push(piece),
        }
    }

    /// So many bits from one on. Those past the end are missing.
    pub(super) fn slice(&self, mut start: u64, mut bits: u64) -> Self {
        let mut sliced = Self::default();
        for piece in &self.0 {
            if start < piece.bits && bits > 0 {
                let taken = bits.min(piece.bits - start);
                sliced.push(piece.slice(start, taken));
                bits -= taken;
            }
            start = start.saturating_sub(piece.bits);
        }
        sliced.push(Piece::missing(bits));
        sliced
    }

    /// One lane, unless it is in several pieces.
    pub(super) fn lane(&self, lane: u32, bits: u64) -> Piece {
        let mut pieces = self.slice(u64::from(lane) * bits, bits).0;
        if pieces.len() == 1 { pieces.remove(0) } else { Piece::missing(bits) }
    }

    pub(super) fn is_missing(&self) -> bool {
        self.0.iter().all(|piece| piece.source == Source::Missing)
    }
}
