//! The System V convention for x86-64: which registers or words of the stack each argument takes.
//!
//! A value of up to 16 bytes is classified word by word, and a vector takes one register. Anything else, and anything
//! for which too few registers are left, is copied to the stack. The back end puts an integer there only when the
//! registers are used up, so the parameters are ordered and padded:
//!
//! ```text
//! f(struct { int64 a, b, c; } s, float x, int n)     =>     (n, _, _, _, _, _, x, s.a, s.b, s.c)
//! ```

use super::c_type::XMM_BYTES;
use super::plan::Types;
use super::{CType, Kind, Member, MemberKind, Param, Passing, Plan, Planned, Platform, Scalar};
use crate::ir::Conv;
use crate::ir::types::{F64, I64};

const INTEGER_REGISTERS: usize = 6;
const VECTOR_REGISTERS: usize = 8;
/// The bytes of `__m64`. A smaller vector counts as an integer.
const LEAST_VECTOR_BYTES: u64 = 8;

pub(super) fn plan(platform: Platform, result: &CType, params: &[CType]) -> Planned<Plan> {
    let result = classify(platform, result)?.unwrap_or(Passing::Address);
    let mut placed = Placed::default();
    if result.is_address() {
        placed.add_to_registers(&result);
    }
    let mut args = Vec::new();
    for param in params {
        args.push(match classify(platform, param)? {
            Some(passing) if placed.has_registers_for(&passing) => {
                placed.add_to_registers(&passing);
                passing
            }
            _ => placed.add_to_stack(param),
        });
    }
    let params = placed.into_params(&args);
    Ok(Plan { conv: Conv::C, result, args, params })
}

/// The pieces so far, by where C has them.
#[derive(Default)]
struct Placed {
    integers: Vec<Param>,
    vectors: Vec<Param>,
    stack: Vec<Param>,
    piece_count: usize,
}

impl Placed {
    /// A value is never split between registers and the stack.
    fn has_registers_for(&self, passing: &Passing) -> bool {
        let pieces = passing.types();
        let integers = pieces.iter().filter(|piece| piece.is_int()).count();
        let vectors = pieces.len() - integers;
        self.integers.len() + integers <= INTEGER_REGISTERS && self.vectors.len() + vectors <= VECTOR_REGISTERS
    }

    fn add_to_registers(&mut self, passing: &Passing) {
        for ty in passing.types() {
            let registers = if ty.is_int() { &mut self.integers } else { &mut self.vectors };
            registers.push(Param::piece(self.piece_count, ty));
            self.piece_count += 1;
        }
    }

    fn add_to_stack(&mut self, value: &CType) -> Passing {
        let passing = match value.kind {
            Kind::Scalar(scalar) => Passing::scalar(scalar),
            _ => Passing::words(value.bytes),
        };
        let align_words = value.align.div_ceil(8) as usize;
        self.stack.resize(self.stack.len().next_multiple_of(align_words), Param::PADDING);
        for ty in passing.types() {
            self.stack.push(Param::piece(self.piece_count, ty));
            self.piece_count += 1;
        }
        passing
    }

    fn into_params(mut self, args: &[Passing]) -> Vec<Param> {
        // The back end places scalars and vectors as C does, so a list that has nothing else keeps its order.
        let keeps_order = args.iter().all(|passing| matches!(passing, Passing::Direct(_)));
        if !keeps_order && !self.stack.is_empty() {
            self.integers.resize(INTEGER_REGISTERS, Param::PADDING);
        }
        let mut params = [self.integers, self.vectors, self.stack].concat();
        if keeps_order {
            params.sort_unstable_by_key(|param| param.piece);
        }
        params
    }
}

/// How a value is passed if there are registers enough, or `None` if it always lies in memory.
fn classify(platform: Platform, value: &CType) -> Planned<Option<Passing>> {
    let as_vector = || Ok(platform.fits_register(value.bytes)?.then(|| Passing::in_vector_register(value)));
    match &value.kind {
        Kind::Void => Ok(Some(Passing::Nothing)),
        &Kind::Scalar(scalar) => Ok(Some(Passing::scalar(scalar))),
        Kind::Varying(_) | Kind::ShortVector if value.bytes < LEAST_VECTOR_BYTES => {
            Ok(Some(Passing::words(value.bytes)))
        }
        Kind::ShortVector if value.bytes < XMM_BYTES => Ok(Some(Passing::Pieces(Types::from_slice(&[F64])))),
        Kind::Varying(_) | Kind::ShortVector => as_vector(),
        Kind::Struct(members) if value.bytes >= XMM_BYTES && is_one_vector(members, value.bytes) => as_vector(),
        Kind::Struct(members) if value.bytes <= XMM_BYTES => Ok(Some(Passing::Pieces(classify_words(members)))),
        Kind::Struct(_) | Kind::LargeStruct => Ok(None),
    }
}

fn is_one_vector(members: &[Member], struct_bytes: u64) -> bool {
    matches!(members, [Member { kind: MemberKind::Varying(_), bytes, .. }] if *bytes == struct_bytes)
}

/// A word of a small struct goes in a general register if any integer lies in it, and otherwise in a vector register.
/// A last word that is only padding takes no register.
fn classify_words(members: &[Member]) -> Types {
    let mut words = Types::new();
    for member in members {
        words.resize((member.offset + member.bytes).div_ceil(8) as usize, F64);
        let is_integer = match member.kind {
            MemberKind::Scalar(scalar) => !scalar.is_float(),
            MemberKind::Varying(_) => member.bytes < LEAST_VECTOR_BYTES,
            MemberKind::Opaque => true,
        };
        if is_integer {
            words[member.offset as usize / 8..].fill(I64);
        }
    }
    words
}

/// The words in which a struct of scalars is passed, if a `float16` member is then in a vector register.
pub(super) fn words_with_float16(value: &CType) -> Option<Vec<Scalar>> {
    let members = match &value.kind {
        Kind::Struct(members) if value.bytes <= XMM_BYTES => members,
        _ => return None,
    };
    let words = classify_words(members);
    let is_in_vector_register = |member: &Member| words[member.offset as usize / 8] == F64;
    if !members.iter().any(|member| member.kind == MemberKind::Scalar(Scalar::F16) && is_in_vector_register(member)) {
        return None;
    }
    Some(words.iter().map(|&word| if word == F64 { Scalar::F64 } else { Scalar::U64 }).collect())
}
