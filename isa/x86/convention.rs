//! Calling conventions: where the IR's arguments and results go, and which registers a call destroys.
//!
//! The IR passes only scalars and vectors. By now, [`crate::abi`] has cut anything else into such pieces.
//!
//! `Conv::Lanes` is our own convention. It passes scalars as the system's C does, so that it can call a C function
//! through a pointer. It passes vectors in the first 16 vector registers and masks in `k1` to `k7`, returns as much as
//! fits in registers, and preserves no vector register.

use super::registers::*;
use crate::ir::Conv;
use crate::isa::Os;
use regalloc2::{PReg, PRegSet, RegClass};
use smallvec::SmallVec;
use std::ops::Range;

const SYSTEM_V_ARGUMENTS: [PReg; 6] = [RDI, RSI, RDX, RCX, R8, R9];
pub(crate) const WINDOWS_ARGUMENTS: [PReg; 4] = [RCX, RDX, R8, R9];
/// The room that a caller on Windows leaves on the stack for the arguments that are in registers.
pub(crate) const SHADOW_BYTES: u32 = 32;
/// `rax` and `rdx` as in C, and then others that no convention preserves.
const GENERAL_RESULTS: [PReg; 6] = [RAX, RDX, RCX, R8, R9, R10];
/// The registers that can hold values across a call in every convention.
pub(crate) const ALWAYS_PRESERVED: [PReg; 5] = [RBX, R12, R13, R14, R15];
/// `k0` is left out, as it cannot mask an instruction.
const MASK_REGISTERS: Range<usize> = 1..8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Convention {
    conv: Conv,
    pub(crate) is_windows: bool,
}

/// All that a convention asks about a value.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub(crate) class: RegClass,
    pub(crate) bytes: u8,
}

/// Where one argument or result is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Passed {
    InRegister(PReg),
    /// At this offset from the stack pointer, as it is just before the call.
    OnStack(u32),
}

/// Where all the arguments, or all the results, are passed.
pub(crate) struct Assignment {
    pub(crate) values: SmallVec<[Passed; 8]>,
    /// The end of the part of the stack that is in use.
    pub(crate) stack_bytes: u32,
}

impl Assignment {
    /// Adds a value, which goes on the stack if no register is left for it.
    fn add(&mut self, register: Option<PReg>, shape: Shape) {
        if let Some(register) = register {
            self.values.push(Passed::InRegister(register));
            return;
        }
        let bytes = u32::from(shape.bytes.max(8));
        let offset = self.stack_bytes.next_multiple_of(bytes);
        self.stack_bytes = offset + bytes;
        self.values.push(Passed::OnStack(offset));
    }
}

/// The register with this index, among those of a class that have these numbers.
fn nth(class: RegClass, mut numbers: Range<usize>, index: usize) -> Option<PReg> {
    numbers.nth(index).map(|number| PReg::new(number, class))
}

impl Convention {
    pub(crate) fn new(conv: Conv, os: Os) -> Self {
        Self { conv, is_windows: os == Os::Windows }
    }

    fn is_vectorcall(self) -> bool {
        self.is_windows && self.conv == Conv::Vectorcall
    }

    pub(crate) fn arguments(self, shapes: &[Shape]) -> Assignment {
        let stack_bytes = if self.is_windows { SHADOW_BYTES } else { 0 };
        let mut assignment = Assignment { values: SmallVec::new(), stack_bytes };
        let mut counts = ByClass::<usize>::default();
        for &shape in shapes {
            // Our own convention has more registers for whole vectors than C has.
            let is_own_vector = self.conv == Conv::Lanes && shape.bytes >= 16;
            // Windows counts floats and integers together: the second argument is in `rdx` or in `xmm1`.
            let shares_count = self.is_windows && !self.is_vectorcall() && shape.class == VECTOR && !is_own_vector;
            let count = &mut counts[if shares_count { GENERAL } else { shape.class }];
            let register = match shape.class {
                GENERAL if self.is_windows => WINDOWS_ARGUMENTS.get(*count).copied(),
                GENERAL => SYSTEM_V_ARGUMENTS.get(*count).copied(),
                VECTOR if self.is_vectorcall() => nth(VECTOR, 0..6, *count),
                VECTOR if self.is_windows => nth(VECTOR, if is_own_vector { 4..16 } else { 0..4 }, *count),
                VECTOR => nth(VECTOR, if is_own_vector { 0..16 } else { 0..8 }, *count),
                MASK => nth(MASK, MASK_REGISTERS, *count),
            };
            *count += 1;
            assignment.add(register, shape);
        }
        assignment
    }

    /// The results that get no register follow the arguments on the stack.
    pub(crate) fn results(self, arguments: &Assignment, shapes: &[Shape]) -> Assignment {
        let mut assignment = Assignment { values: SmallVec::new(), stack_bytes: arguments.stack_bytes };
        let mut counts = ByClass::<usize>::default();
        for &shape in shapes {
            let count = &mut counts[shape.class];
            let register = match shape.class {
                GENERAL => GENERAL_RESULTS.get(*count).copied(),
                VECTOR => nth(VECTOR, if self.conv == Conv::Lanes { 0..16 } else { 0..4 }, *count),
                MASK => nth(MASK, MASK_REGISTERS, *count),
            };
            *count += 1;
            assignment.add(register, shape);
        }
        assignment
    }

    /// Whether a function must leave a register as it found it. Of a vector register, that means the low 16 bytes.
    pub(crate) fn preserves(self, reg: PReg) -> bool {
        match reg.class() {
            GENERAL if reg == RSI || reg == RDI => self.is_windows,
            GENERAL => reg == RSP || reg == RBP || ALWAYS_PRESERVED.contains(&reg),
            VECTOR => self.is_windows && self.conv != Conv::Lanes && (6..16).contains(&reg.hw_enc()),
            MASK => false,
        }
    }

    /// The registers that no value can live in across a call. That is every vector register, as no convention
    /// preserves a whole one.
    pub(crate) fn clobbers(self) -> PRegSet {
        let generals = (0..16).map(|number| PReg::new(number, GENERAL)).filter(|&reg| !self.preserves(reg));
        let vectors = (0..32).map(|number| PReg::new(number, VECTOR));
        let masks = MASK_REGISTERS.map(|number| PReg::new(number, MASK));
        generals.chain(vectors).chain(masks).collect()
    }
}
