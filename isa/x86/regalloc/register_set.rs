//! The physical registers of all classes under one numbering, so that a set of them fits a word.

use crate::isa::x86::registers::{ByClass, GENERAL, MASK, Reg, VECTOR};
use regalloc2::{PReg, RegClass};
use std::ops::{BitAnd, BitOr, Range, Sub};

/// One of the 16 general registers, then the 32 vector registers, then the 8 masks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Register(u8);

const FIRST_OF_CLASS: ByClass<u8> = ByClass::new(0, 16, 48);

impl Register {
    pub(super) const COUNT: usize = 56;

    pub(super) fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT as u8).map(Self)
    }

    pub(super) fn of(reg: PReg) -> Self {
        Self(FIRST_OF_CLASS[reg.class()] + reg.hw_enc() as u8)
    }

    #[inline]
    pub(super) fn index(self) -> usize {
        self.0.into()
    }

    pub(super) fn class(self) -> RegClass {
        if self.0 < FIRST_OF_CLASS[VECTOR] {
            GENERAL
        } else if self.0 < FIRST_OF_CLASS[MASK] {
            VECTOR
        } else {
            MASK
        }
    }

    /// Its number in the encoding.
    fn number(self) -> usize {
        (self.0 - FIRST_OF_CLASS[self.class()]).into()
    }

    pub(super) fn preg(self) -> PReg {
        PReg::new(self.number(), self.class())
    }

    /// As an instruction names it.
    pub(super) fn operand(self) -> Reg {
        Reg::new(self.number(), self.class())
    }
}

/// A set of registers. Iterating gives them in the order of their numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct RegisterSet(u64);

impl RegisterSet {
    pub(super) const EMPTY: Self = Self(0);
    pub(super) const ALL: Self = Self((1 << Register::COUNT) - 1);

    /// The registers of a class that have these numbers in the encoding.
    pub(super) fn numbered(class: RegClass, numbers: Range<u8>) -> Self {
        Self(((1 << numbers.end) - (1 << numbers.start)) << FIRST_OF_CLASS[class])
    }

    #[inline]
    pub(super) fn only(register: Register) -> Self {
        Self(1 << register.0)
    }

    #[inline]
    pub(super) fn contains(self, register: Register) -> bool {
        self.0 >> register.0 & 1 == 1
    }

    #[inline]
    pub(super) fn insert(&mut self, register: Register) {
        self.0 |= 1 << register.0;
    }

    #[inline]
    pub(super) fn remove(&mut self, register: Register) {
        self.0 &= !(1 << register.0);
    }

    pub(super) fn len(self) -> i32 {
        self.0.count_ones() as i32
    }

    pub(super) fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub(super) fn first(self) -> Option<Register> {
        (!self.is_empty()).then(|| Register(self.0.trailing_zeros() as u8))
    }

    #[inline]
    pub(super) fn iter(mut self) -> impl Iterator<Item = Register> {
        std::iter::from_fn(move || self.first().inspect(|&first| self.remove(first)))
    }
}

impl FromIterator<PReg> for RegisterSet {
    fn from_iter<I: IntoIterator<Item = PReg>>(regs: I) -> Self {
        let mut set = Self::EMPTY;
        for reg in regs {
            set.insert(Register::of(reg));
        }
        set
    }
}

impl BitOr for RegisterSet {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for RegisterSet {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for RegisterSet {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
