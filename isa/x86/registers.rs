//! Registers and their three classes.
//!
//! The types are `regalloc2`'s, so that its checker can read our code as it is.

use regalloc2::{PReg, RegClass};
use std::ops::{Index, IndexMut};

/// A register in an instruction. Until allocation it is virtual, and is defined once. After allocation, its number is
/// the processor's own.
pub(crate) use regalloc2::VReg as Reg;

pub(crate) const GENERAL: RegClass = RegClass::Int;
/// Vectors and scalar floats.
pub(crate) const VECTOR: RegClass = RegClass::Float;
/// The mask registers of AVX-512.
pub(crate) const MASK: RegClass = RegClass::Vector;
pub(crate) const CLASSES: [RegClass; 3] = [GENERAL, VECTOR, MASK];

/// Marks an operand that an instruction does not have.
pub(crate) const NONE: Reg = Reg::invalid();

pub(crate) const RAX: PReg = PReg::new(0, GENERAL);
pub(crate) const RCX: PReg = PReg::new(1, GENERAL);
pub(crate) const RDX: PReg = PReg::new(2, GENERAL);
pub(crate) const RBX: PReg = PReg::new(3, GENERAL);
pub(crate) const RSP: PReg = PReg::new(4, GENERAL);
pub(crate) const RBP: PReg = PReg::new(5, GENERAL);
pub(crate) const RSI: PReg = PReg::new(6, GENERAL);
pub(crate) const RDI: PReg = PReg::new(7, GENERAL);
pub(crate) const R8: PReg = PReg::new(8, GENERAL);
pub(crate) const R9: PReg = PReg::new(9, GENERAL);
pub(crate) const R10: PReg = PReg::new(10, GENERAL);
/// Holds no argument and no result in any convention, so a prologue or an epilogue may use it.
pub(crate) const R11: PReg = PReg::new(11, GENERAL);
pub(crate) const R12: PReg = PReg::new(12, GENERAL);
pub(crate) const R13: PReg = PReg::new(13, GENERAL);
pub(crate) const R14: PReg = PReg::new(14, GENERAL);
pub(crate) const R15: PReg = PReg::new(15, GENERAL);
pub(crate) const XMM0: PReg = PReg::new(0, VECTOR);

/// One of the processor's registers, as an instruction names it after allocation.
pub(crate) const fn physical(reg: PReg) -> Reg {
    Reg::new(reg.hw_enc(), reg.class())
}

/// A value for each class of register.
#[derive(Clone, Copy, Default)]
pub(crate) struct ByClass<T>([T; 3]);

impl<T> ByClass<T> {
    pub(crate) const fn new(general: T, vector: T, mask: T) -> Self {
        Self([general, vector, mask])
    }

    #[inline]
    pub(crate) fn from_fn(mut value: impl FnMut(RegClass) -> T) -> Self {
        Self([value(GENERAL), value(VECTOR), value(MASK)])
    }
}

impl<T> Index<RegClass> for ByClass<T> {
    type Output = T;

    #[inline]
    fn index(&self, class: RegClass) -> &T {
        &self.0[class as usize]
    }
}

impl<T> IndexMut<RegClass> for ByClass<T> {
    #[inline]
    fn index_mut(&mut self, class: RegClass) -> &mut T {
        &mut self.0[class as usize]
    }
}
