//! What each pure operation means. Constant folding and the evaluator share it.
//!
//! A value is its lanes' bits, zero-extended to 64.

mod lane;
mod vector;

pub(crate) use lane::{compress_order, from_f64, from_half, lane, reduce, to_f64, to_half};
pub(crate) use vector::{Lanes, Operand, across_lanes, lanewise};
