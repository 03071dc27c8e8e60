//! Rewrites wide CLIF into what the machine has.

pub(crate) mod expand;
