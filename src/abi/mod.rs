//! The types of an interface, and how each platform's C passes them.

mod scalar;

pub(crate) use scalar::Scalar;
