//! Loads three neighbouring fields as four, where a test shows that no lane would cross a page by that.
//!
//! A point of `x y z` then takes one load for each lane, and not two.

use super::Start;
use super::groups::Field;
use crate::ir::types::{I8, I32};
use crate::ir::{Builder, IntCC, Machine, Op, TypeExt, Value};
use crate::opt::address_builder::{Indexed, scaled};

const FIELD_BYTES: i64 = 4;

/// The fields with a fourth, if they are three of four bytes that lie side by side.
pub(super) fn padded(fields: &[Field]) -> Option<Vec<Field>> {
    let &[first, second, third] = fields else { return None };
    let are_neighbours = first.end() == second.offset && second.end() == third.offset;
    let fit = fields.iter().all(|field| field.size() == FIELD_BYTES) && first.ty.bytes() >= Machine::BLOCK_BYTES;
    (are_neighbours && fit).then(|| vec![first, second, third, Field { offset: third.end(), ..third }])
}

/// Whether, in every lane, the `extra` field is on the page of the byte before it.
pub(super) fn stays_on_page(
    b: &mut Builder,
    machine: &Machine,
    start: Start,
    indexed: &Indexed,
    extra: &Field,
) -> Value {
    let words = b.ty(indexed.index).with_lane(I32);
    let base = b.with_constant(Op::Add, start.base, (i64::from(start.mem.offset) + extra.end() - 1) as u64);
    let base = b.resize(Op::ExtU, I32, base);
    let base = b.splat(words, base);
    let index = b.resize(Op::ExtU, I32, indexed.index);
    let mut bytes = scaled(b, index, indexed.scale);
    if let Some(stride) = indexed.stride {
        let stride = b.resize(Op::ExtU, I32, stride);
        let strides = b.splat(words, stride);
        bytes = b.binary(Op::Mul, bytes, strides);
    }
    // Its last byte would then be among the first four of a page.
    let last_byte = b.binary(Op::Add, bytes, base);
    let word_in_page = b.with_constant(Op::And, last_byte, u64::from(machine.page_bytes) - FIELD_BYTES as u64);
    let zeros = b.constant(words, 0);
    let crosses = b.icmp(IntCC::Equal, word_in_page, zeros);
    let any_crosses = b.op(Op::Any, I8, &[crosses]);
    b.with_constant(Op::Xor, any_crosses, 1)
}
