//! The convention of AArch64, AAPCS64, and Apple's variant of it.
//!
//! | Value | Goes in |
//! | --- | --- |
//! | An integer or a pointer | The next of eight general registers |
//! | A float, or a vector of 8 or 16 bytes | The next of eight vector registers |
//! | A *homogeneous* struct, of up to four of those that are all alike | A vector register for each member |
//! | Any other value of up to 16 bytes | One or two general registers |
//! | A larger one | Memory, and its address is passed |
//!
//! A value for which too few registers are left goes on the stack, and so does every later one of its kind. There it
//! takes whole words, except on Apple's systems, which pack scalars and homogeneous structs tightly.
//!
//! The back end puts a piece on the stack only when the registers of its kind are used up, so the parameters are ordered
//! and padded:
//!
//! ```text
//! f(int64 a[7], struct { int64 x, y; } s, float z)     =>     (a0, ..., a6, _, z, _, _, _, _, _, _, _, s.x, s.y)
//! ```

use super::plan::Types;
use super::{CConvention, CType, Kind, Member, MemberKind, Param, Passing, Plan, Scalar};
use crate::ir::types::{F32, F64, I8, I16, I32, I32X4, I64};
use crate::ir::{Conv, Type};
use smallvec::smallvec;

/// Of each kind.
pub(crate) const ARGUMENT_REGISTERS: usize = 8;
const MOST_HOMOGENEOUS_MEMBERS: usize = 4;
const WORD_BYTES: u64 = 8;
/// The size of a vector register, and of two general ones.
const PAIR_BYTES: u64 = 16;

pub(super) fn plan(convention: CConvention, result: &CType, params: &[CType]) -> Plan {
    let result = in_registers(result);
    let mut placed = Placed { is_apple: convention == CConvention::AppleArm, ..Placed::default() };
    // The address for a result has a register of its own.
    let result_address = result.is_address().then(|| placed.next_piece(I64));
    let args: Vec<Passing> = params.iter().map(|param| placed.add(param)).collect();
    let conv = if result.is_address() { Conv::ResultAddress } else { Conv::C };
    Plan { conv, result, args, params: result_address.into_iter().chain(placed.into_params()).collect() }
}

/// How a value is passed if there are registers enough.
fn in_registers(value: &CType) -> Passing {
    match value.kind {
        Kind::Void => Passing::Nothing,
        Kind::Scalar(scalar) => Passing::scalar(scalar),
        _ if let Some((I16, count)) = homogeneous(value) => Passing::Members(smallvec![F32; count]),
        Kind::Varying(_) if value.bytes == WORD_BYTES || value.bytes == PAIR_BYTES => {
            Passing::in_vector_register(value)
        }
        _ if let Some((member, count)) = homogeneous(value) => Passing::Pieces(smallvec![member; count]),
        _ if value.bytes <= PAIR_BYTES => Passing::words(value.bytes),
        _ => Passing::Address,
    }
}

/// The type that holds the bytes of each member of a homogeneous value, and the number of members. A vector is one.
fn homogeneous(value: &CType) -> Option<(Type, usize)> {
    let of_vector = |bytes| match bytes {
        WORD_BYTES => Some(F64),
        PAIR_BYTES => Some(I32X4),
        _ => None,
    };
    let members = match &value.kind {
        Kind::Varying(_) | Kind::ShortVector => return Some((of_vector(value.bytes)?, 1)),
        Kind::Struct(members) if members.len() <= MOST_HOMOGENEOUS_MEMBERS => members,
        _ => return None,
    };
    let first = members.first()?;
    // Vectors of one size are alike, whatever their lanes.
    let is_alike = |member: &Member| match (first.kind, member.kind) {
        (MemberKind::Varying(_), MemberKind::Varying(_)) => member.bytes == first.bytes,
        _ => member.kind == first.kind,
    };
    let has_padding = first.bytes * members.len() as u64 != value.bytes;
    let ty = match first.kind {
        _ if has_padding || !members.iter().all(is_alike) => return None,
        MemberKind::Scalar(scalar) if scalar.is_float() => scalar.uniform(),
        MemberKind::Varying(_) => of_vector(first.bytes)?,
        _ => return None,
    };
    Some((ty, members.len()))
}

/// The floats in whose low bits a struct is passed, if it is homogeneous and of `float16`s.
pub(super) fn words_with_float16(value: &CType) -> Option<Vec<Scalar>> {
    let (member, count) = homogeneous(value)?;
    (member == I16).then(|| vec![Scalar::F32; count])
}

/// The pieces so far, by where C has them.
#[derive(Default)]
struct Placed {
    is_apple: bool,
    integers: Vec<Param>,
    vectors: Vec<Param>,
    stack: Vec<Param>,
    stack_bytes: u64,
    piece_count: usize,
    /// Whether the back end would put some piece in another place than C does, if it got them all in order.
    needs_padding: bool,
}

impl Placed {
    fn next_piece(&mut self, ty: Type) -> Param {
        self.piece_count += 1;
        Param::piece(self.piece_count - 1, ty)
    }

    fn add(&mut self, value: &CType) -> Passing {
        let passing = in_registers(value);
        let pieces = passing.types();
        let are_integers = pieces.first().is_some_and(|piece| piece.is_int());
        let starts_at_even_register =
            !self.is_apple && are_integers && pieces.len() == 2 && u64::from(value.member_align) == PAIR_BYTES;
        if starts_at_even_register && self.integers.len() % 2 == 1 {
            self.integers.push(Param::PADDING);
            self.needs_padding = true;
        }
        let used = if are_integers { self.integers.len() } else { self.vectors.len() };
        if used + pieces.len() > ARGUMENT_REGISTERS {
            self.use_up_registers(are_integers);
            return self.add_to_stack(value, passing);
        }
        for ty in pieces {
            let piece = self.next_piece(ty);
            if are_integers { self.integers.push(piece) } else { self.vectors.push(piece) }
        }
        passing
    }

    fn use_up_registers(&mut self, are_integers: bool) {
        let (registers, ty) = if are_integers { (&mut self.integers, I64) } else { (&mut self.vectors, F64) };
        registers.resize(ARGUMENT_REGISTERS, Param { ty, piece: None });
    }

    fn add_to_stack(&mut self, value: &CType, in_registers: Passing) -> Passing {
        let (passing, align) = match value.kind {
            _ if in_registers.is_address() => (in_registers, WORD_BYTES),
            Kind::Scalar(scalar) if self.is_apple => (Passing::Direct(scalar.uniform()), value.bytes),
            Kind::Scalar(_) => (in_registers, WORD_BYTES),
            _ if self.is_apple => packed(value),
            _ => (Passing::words(value.bytes), u64::from(value.member_align).clamp(WORD_BYTES, PAIR_BYTES)),
        };
        // The IR has a packed `float16` as an integer, which the back end would give a general register.
        self.needs_padding |= match value.kind {
            Kind::Scalar(scalar) => scalar == Scalar::F16 && self.is_apple,
            _ => true,
        };
        let (padding, least_bytes) = if self.is_apple { (I8, 1) } else { (I64, WORD_BYTES) };
        while !self.stack_bytes.is_multiple_of(align) {
            self.stack.push(Param { ty: padding, piece: None });
            self.stack_bytes += least_bytes;
        }
        for ty in passing.types() {
            let piece = self.next_piece(ty);
            self.stack.push(piece);
            self.stack_bytes += u64::from(ty.bytes()).max(least_bytes);
        }
        passing
    }

    fn into_params(mut self) -> Vec<Param> {
        if self.needs_padding && !self.stack.is_empty() {
            self.use_up_registers(true);
            self.use_up_registers(false);
        }
        let mut params = [self.integers, self.vectors, self.stack].concat();
        if !self.needs_padding {
            params.retain(|param| param.piece.is_some());
            params.sort_unstable_by_key(|param| param.piece);
        }
        params
    }
}

/// How a vector or a struct lies on the stack on Apple's systems, and its alignment there.
fn packed(value: &CType) -> (Passing, u64) {
    match homogeneous(value) {
        Some((member, count)) => (Passing::Pieces(Types::from_elem(member, count)), member.bytes().into()),
        None if value.is_vector() => (Passing::Pieces(smallvec![I32]), I32.bytes().into()),
        None => (Passing::words(value.bytes), u64::from(value.align).max(WORD_BYTES)),
    }
}
