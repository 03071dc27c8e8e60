//! Calling conventions: where arguments and results go, and which registers a call destroys.
//!
//! `Conv::Lanes` passes scalars as the system's C convention does, so that it can call a C function
//! through a pointer. It passes vectors in the first 16 vector registers and masks in `k1` to `k7`,
//! returns as much as fits in registers, and preserves no vector register.

use super::inst::{GENERAL, MASK, VECTOR};
use crate::ir::Conv;
use crate::isa::Os;
use regalloc2::{PReg, PRegSet, RegClass};
use smallvec::SmallVec;

pub(crate) const fn general(number: u8) -> PReg {
    PReg::new(number as usize, GENERAL)
}

pub(crate) const RAX: PReg = general(0);
pub(crate) const RCX: PReg = general(1);
pub(crate) const RDX: PReg = general(2);
pub(crate) const RBX: PReg = general(3);
pub(crate) const RSP: PReg = general(4);
pub(crate) const RBP: PReg = general(5);
/// Holds no argument in any convention, so a prologue may use it.
pub(crate) const R11: PReg = general(11);

/// In a call's or a return's `imm`: the other side is C code, which is slow while the upper halves of vector
/// registers are in use.
pub(crate) const CLEARS_UPPER_HALVES: i32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Convention {
    pub(crate) windows: bool,
    lanes: bool,
    vectorcall: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Register(PReg),
    /// This far above the stack pointer at the call.
    Stack(u32),
}

pub(crate) struct Places {
    pub(crate) each: SmallVec<[Place; 8]>,
    pub(crate) stack_bytes: u32,
}

impl Places {
    fn add(&mut self, register: Option<PReg>, bytes: u8) {
        self.each.push(register.map(Place::Register).unwrap_or_else(|| {
            let bytes = u32::from(bytes.max(8));
            let offset = self.stack_bytes.next_multiple_of(bytes);
            self.stack_bytes = offset + bytes;
            Place::Stack(offset)
        }));
    }
}

/// The general registers that hold the first four arguments on Windows.
pub(crate) const WINDOWS_GENERALS: [u8; 4] = [1, 2, 8, 9];
/// The room that a caller on Windows leaves for those four.
pub(crate) const SHADOW_BYTES: u32 = 32;
/// `rdi`, `rsi`, `rdx`, `rcx`, `r8` and `r9`.
const SYSTEM_V_GENERALS: [u8; 6] = [7, 6, 2, 1, 8, 9];
/// `rax` and `rdx` as in C, and then others that no convention preserves.
const GENERAL_RESULTS: [u8; 6] = [0, 2, 1, 8, 9, 10];
/// `rbx` and `r12` to `r15`, which hold values across a call in every convention.
pub(crate) const ALWAYS_PRESERVED: [u8; 5] = [3, 12, 13, 14, 15];

fn nth(class: RegClass, numbers: impl IntoIterator<Item = u8>, index: usize) -> Option<PReg> {
    numbers.into_iter().nth(index).map(|number| PReg::new(number.into(), class))
}

impl Convention {
    pub(crate) fn new(conv: Conv, os: Os) -> Self {
        let windows = os == Os::Windows;
        Self { windows, lanes: conv == Conv::Lanes, vectorcall: windows && conv == Conv::Vectorcall }
    }

    /// Places arguments, given each one's class and bytes.
    pub(crate) fn arguments(self, values: impl Iterator<Item = (RegClass, u8)>) -> Places {
        let mut places = Places { each: SmallVec::new(), stack_bytes: if self.windows { SHADOW_BYTES } else { 0 } };
        let mut counts = [0; 3];
        for (class, bytes) in values {
            let own_vector = self.lanes && bytes >= 16;
            // On Windows an argument uses up both a general and a vector register.
            let positional = self.windows && !self.vectorcall && class != MASK && !own_vector;
            let count = &mut counts[if positional { GENERAL } else { class } as usize];
            let register = match class {
                GENERAL if self.windows => nth(class, WINDOWS_GENERALS, *count),
                GENERAL => nth(class, SYSTEM_V_GENERALS, *count),
                VECTOR if self.vectorcall => nth(class, 0..6, *count),
                VECTOR if self.windows => nth(class, if own_vector { 4..16 } else { 0..4 }, *count),
                VECTOR => nth(class, if own_vector { 0..16 } else { 0..8 }, *count),
                MASK => nth(class, 1..8, *count),
            };
            *count += 1;
            places.add(register, bytes);
        }
        places
    }

    /// Places results. Those that fit no register follow the arguments on the stack.
    pub(crate) fn results(self, arguments: &Places, values: impl Iterator<Item = (RegClass, u8)>) -> Places {
        let mut places = Places { each: SmallVec::new(), stack_bytes: arguments.stack_bytes };
        let mut counts = [0; 3];
        for (class, bytes) in values {
            let count = &mut counts[class as usize];
            let register = match class {
                GENERAL => nth(class, GENERAL_RESULTS, *count),
                VECTOR => nth(class, if self.lanes { 0..16 } else { 0..4 }, *count),
                MASK => nth(class, 1..8, *count),
            };
            *count += 1;
            places.add(register, bytes);
        }
        places
    }

    /// Whether a function must leave a register as it found it. Of a vector register, that means the low 16 bytes.
    pub(crate) fn preserves(self, reg: PReg) -> bool {
        match (reg.class(), reg.hw_enc()) {
            (GENERAL, 3..=5 | 12..) => true,
            (GENERAL, 6 | 7) => self.windows,
            (VECTOR, 6..16) => self.windows && !self.lanes,
            _ => false,
        }
    }

    /// The registers that no value can live in across a call.
    pub(crate) fn clobbers(self) -> PRegSet {
        let generals = (0..16).map(general).filter(|&reg| !self.preserves(reg));
        let others =
            (0..32).map(|number| PReg::new(number, VECTOR)).chain((1..8).map(|number| PReg::new(number, MASK)));
        generals.chain(others).collect()
    }
}
