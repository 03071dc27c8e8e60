//! Calling conventions: where arguments and results go, and which registers a call destroys.
//!
//! `Conv::Lanes` is the same on every system. It keeps System V's callee-saved registers, and passes
//! vectors in the first 16 vector registers and masks in `k1` to `k7`.

use super::Os;
use super::inst::{GENERAL, MASK, VECTOR};
use crate::ir::Conv;
use regalloc2::{PReg, PRegSet, RegClass};
use smallvec::SmallVec;

pub(super) const fn general(number: u8) -> PReg {
    PReg::new(number as usize, GENERAL)
}

pub(super) const RAX: PReg = general(0);
pub(super) const RCX: PReg = general(1);
pub(super) const RDX: PReg = general(2);
pub(super) const RBX: PReg = general(3);
pub(super) const RSP: PReg = general(4);
pub(super) const RBP: PReg = general(5);
/// Holds no argument in any convention, so a prologue may use it.
pub(super) const R11: PReg = general(11);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Convention {
    SystemV,
    Windows,
    Lanes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Register(PReg),
    /// This far above the stack pointer at the call.
    Stack(u32),
}

pub(super) struct Places {
    pub(super) each: SmallVec<[Place; 8]>,
    pub(super) stack_bytes: u32,
}

impl Convention {
    pub(super) fn new(conv: Conv, os: Os) -> Self {
        match conv {
            Conv::Lanes => Self::Lanes,
            Conv::C if os == Os::Windows => Self::Windows,
            Conv::C => Self::SystemV,
        }
    }

    /// Places arguments, given each one's class and bytes.
    pub(super) fn arguments(self, values: impl Iterator<Item = (RegClass, u8)>) -> Places {
        match self {
            Self::SystemV => self.place(&[7, 6, 2, 1, 8, 9], 8, 0, values),
            Self::Windows => self.place(&[1, 2, 8, 9], 4, 32, values),
            Self::Lanes => self.place(&[7, 6, 2, 1, 8, 9, 0, 10], 16, 0, values),
        }
    }

    /// Places results. Those that fit no register follow the arguments on the stack.
    pub(super) fn results(self, arguments: &Places, values: impl Iterator<Item = (RegClass, u8)>) -> Places {
        match self {
            Self::SystemV | Self::Windows => Self::SystemV.place(&[0, 2], 2, arguments.stack_bytes, values),
            Self::Lanes => self.place(&[0, 2, 1, 6, 7, 8, 9, 10], 16, arguments.stack_bytes, values),
        }
    }

    fn place(self, generals: &[u8], vectors: usize, start: u32, values: impl Iterator<Item = (RegClass, u8)>) -> Places {
        let mut places = Places { each: SmallVec::new(), stack_bytes: start };
        let mut counts = [0; 3];
        for (position, (class, bytes)) in values.enumerate() {
            // On Windows an argument uses up a register of each class.
            let next = if self == Self::Windows { position } else { counts[class as usize] };
            counts[class as usize] += 1;
            let register = match class {
                GENERAL => generals.get(next).map(|&number| general(number)),
                VECTOR => (next < vectors).then(|| PReg::new(next, VECTOR)),
                MASK => (next < 7).then(|| PReg::new(next + 1, MASK)),
            };
            places.each.push(register.map(Place::Register).unwrap_or_else(|| {
                let bytes = u32::from(bytes.max(8));
                let offset = places.stack_bytes.next_multiple_of(bytes);
                places.stack_bytes = offset + bytes;
                Place::Stack(offset)
            }));
        }
        places
    }

    /// Whether a function must leave a register as it found it. Of a vector register, that means the low 16 bytes.
    pub(super) fn preserves(self, reg: PReg) -> bool {
        match (reg.class(), reg.hw_enc()) {
            (GENERAL, 3..=5 | 12..) => true,
            (GENERAL, 6 | 7) | (VECTOR, 6..16) => self == Self::Windows,
            _ => false,
        }
    }

    /// The registers that no value can live in across a call.
    pub(super) fn clobbers(self) -> PRegSet {
        let generals = (0..16).map(general).filter(|&reg| !self.preserves(reg));
        let others = (0..32).map(|number| PReg::new(number, VECTOR)).chain((1..8).map(|number| PReg::new(number, MASK)));
        generals.chain(others).collect()
    }
}
