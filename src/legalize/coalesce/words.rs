//! Moves 8- and 16-bit fields as parts of wider words: shifts are cheaper than shuffles of bytes.

use super::groups::{Field, span};
use crate::ir::{Builder, Op, TypeExt, Value, int_type};

const WORD: i64 = 4;
/// Fields further apart than this are not read by one access.
const NEAR: i64 = 16;

fn word(offset: i64, size: i64, like: &Field) -> Field {
    Field { offset, ty: like.ty.with_lane(int_type(size as u32 * 8)), ..*like }
}

/// How far a word may reach.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// To the last byte that its lane reads.
    Inside,
    /// Past that, for a plan that keeps its own loads in bounds.
    Beyond,
}

/// What loads must fetch to hold `fields`, in order of offset and without repeats.
pub(super) fn cover(fields: &[Field], reach: Reach) -> Vec<Field> {
    let overshoot = reach == Reach::Beyond;
    let mut sorted = fields.to_vec();
    sorted.sort_by_key(|field| (field.offset, -field.size()));
    let mut words: Vec<Field> = Vec::new();
    for cluster in sorted.chunk_by(|a, b| b.offset - a.end() < NEAR) {
        let span = span(cluster);
        let most = if overshoot { WORD } else { 1 << (span.end - span.start).ilog2().min(WORD.ilog2()) };
        for field in cluster {
            if holder(&words, field).is_none() {
                let start = if overshoot { field.offset } else { field.offset.min(span.end - most) };
                words.push(if field.size() < most { word(start, most, field) } else { *field });
            }
        }
    }
    words
}

/// `fields` in order of offset and without repeats.
pub(super) fn distinct(fields: &[Field]) -> Vec<Field> {
    let mut sorted = fields.to_vec();
    sorted.sort_by_key(|field| (field.offset, field.size()));
    sorted.dedup_by_key(|field| (field.offset, field.size()));
    sorted
}

fn holder(words: &[Field], field: &Field) -> Option<usize> {
    let holds = |word: &Field| word.offset <= field.offset && field.end() <= word.end();
    words.iter().rposition(|word| holds(word) && (word.size() == field.size() || word.size() <= WORD))
}

/// A field's value, from the values of the words that cover it.
pub(super) fn extract(b: &mut Builder, words: &[Field], values: &[Value], field: &Field) -> Value {
    let index = holder(words, field).expect("the words cover every field");
    let mut value = values[index];
    if field.size() < words[index].size() {
        value = b.bitcast(words[index].ty.as_int(), value);
        value = b.with_constant(Op::ShrU, value, (field.offset - words[index].offset) as u64 * 8);
        value = b.op(Op::Narrow, field.ty.as_int(), &[value]);
    }
    b.bitcast(field.ty, value)
}

/// Stored fields in order of offset, with narrow neighbours that fill a word made into one.
pub(super) fn pack(b: &mut Builder, fields: &[Field]) -> Vec<Field> {
    let sorted = distinct(fields);
    let mut words = Vec::new();
    let mut rest = &sorted[..];
    while let [first, ..] = rest {
        let adjacent = 1 + rest.windows(2).take_while(|pair| pair[0].end() == pair[1].offset).take(3).count();
        let fills =
            |size: i64| Some((size, 1 + rest[..adjacent].iter().position(|field| field.end() - first.offset == size)?));
        let (size, count) = fills(WORD).or_else(|| fills(WORD / 2)).unwrap_or((first.size(), 1));
        let mut packed = if count == 1 { *first } else { word(first.offset, size, first) };
        if count > 1 {
            packed.value = b.constant(packed.ty, 0);
            for field in &rest[..count] {
                let bits = b.op(Op::ExtU, packed.ty, &[field.value]);
                let bits = b.with_constant(Op::Shl, bits, (field.offset - first.offset) as u64 * 8);
                packed.value = b.binary(Op::Or, bits, packed.value);
            }
        }
        words.push(packed);
        rest = &rest[count..];
    }
    words
}
