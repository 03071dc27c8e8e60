//! Moves 8- and 16-bit fields as parts of wider words: shifts are cheaper than shuffles of bytes.
//!
//! ```text
//! r = gather.i8 p;  g = gather.i8 p+1     =>     w = gather.i16 p;  r = ireduce w;  g = ireduce (ushr w, 8)
//! ```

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
    let mut sorted = fields.to_vec();
    sorted.sort_by_key(|field| (field.offset, -field.size()));
    let mut words: Vec<Field> = Vec::new();
    for cluster in sorted.chunk_by(|a, b| b.offset - a.end() < NEAR) {
        let span = span(cluster);
        let (size, last_start) = match reach {
            Reach::Beyond => (WORD, i64::MAX),
            Reach::Inside => {
                let size = WORD.min(1 << (span.end - span.start).ilog2());
                (size, span.end - size)
            }
        };
        for field in cluster {
            if holder(&words, field).is_none() {
                words.push(if field.size() < size { word(field.offset.min(last_start), size, field) } else { *field });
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

/// Which of the words a field can be taken from.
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
        let filling = [WORD, WORD / 2].into_iter().find_map(|size| Some((size, fields_that_fill(rest, size)?)));
        let (size, count) = filling.unwrap_or((first.size(), 1));
        let parts;
        (parts, rest) = rest.split_at(count);
        words.push(if count == 1 { *first } else { join(b, parts, size) });
    }
    words
}

/// How many of the first fields make up exactly `size` bytes with no gap, if some number do.
fn fields_that_fill(fields: &[Field], size: i64) -> Option<usize> {
    let (start, mut end) = (fields[0].offset, fields[0].offset);
    for (position, field) in fields.iter().enumerate() {
        if field.offset != end || field.end() > start + size {
            break;
        }
        end = field.end();
        if end == start + size {
            return Some(position + 1);
        }
    }
    None
}

fn join(b: &mut Builder, parts: &[Field], size: i64) -> Field {
    let mut joined = word(parts[0].offset, size, &parts[0]);
    joined.value = b.constant(joined.ty, 0);
    for part in parts {
        let bits = b.op(Op::ExtU, joined.ty, &[part.value]);
        let bits = b.with_constant(Op::Shl, bits, (part.offset - joined.offset) as u64 * 8);
        joined.value = b.binary(Op::Or, bits, joined.value);
    }
    joined
}
