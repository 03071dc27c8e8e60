//! An optional handle in four bytes.
//!
//! It is Cranelift's `PackedOption`, but inlined in every build. A walk over a function follows one for each instruction.

use cranelift_entity::packed_option::ReservedValue;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Link<T>(T);

impl<T: Copy + ReservedValue> Link<T> {
    #[inline(always)]
    pub(crate) fn get(self) -> Option<T> {
        if self.0.is_reserved_value() { None } else { Some(self.0) }
    }

    #[inline(always)]
    pub(crate) fn take(&mut self) -> Option<T> {
        std::mem::take(self).get()
    }
}

impl<T: ReservedValue> Default for Link<T> {
    #[inline(always)]
    fn default() -> Self {
        Self(T::reserved_value())
    }
}

impl<T> From<T> for Link<T> {
    #[inline(always)]
    fn from(handle: T) -> Self {
        Self(handle)
    }
}

impl<T: ReservedValue> From<Option<T>> for Link<T> {
    #[inline(always)]
    fn from(handle: Option<T>) -> Self {
        match handle {
            Some(handle) => Self(handle),
            None => Self::default(),
        }
    }
}
