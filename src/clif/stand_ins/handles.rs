//! The numbers that name the parts of a function, and positions in the source.

macro_rules! handles {
    ($($name:ident $prefix:literal),*) => {$(
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub(crate) struct $name(u32);
        cranelift_entity::entity_impl!($name, $prefix);
    )*};
}

handles!(Block "block", Constant "const", Inst "inst", StackSlot "ss", Value "v");

/// A position in the source. The default is nowhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SourceLoc(u32);

impl SourceLoc {
    pub(crate) fn new(bits: u32) -> Self {
        Self(bits)
    }

    pub(crate) fn bits(self) -> u32 {
        self.0
    }

    pub(crate) fn is_default(self) -> bool {
        self == Self::default()
    }
}

impl Default for SourceLoc {
    fn default() -> Self {
        Self(u32::MAX)
    }
}
