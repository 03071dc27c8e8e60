//! Microsoft's x64 `__vectorcall`: which register or word of the stack each argument takes.
//!
//! It is the plain convention of Windows, but a float or a vector in one of the first six positions takes the vector
//! register of that number. Then each *homogeneous* struct, of one to four floats or vectors of one type, takes the
//! lowest of the six that are left. If too few are, it goes by address.
//!
//! For `Conv::Vectorcall` the back end only counts the registers of each kind. So the parameters are ordered and padded
//! to put each in its place:
//!
//! ```text
//! f(int a, struct { float x, y; } b, float c)     =>     (a, b.x, b.y, c)
//! g(float a, int b)                               =>     (_, b, a)
//! ```

use super::c_type::XMM_BYTES;
use super::plan::{Types, vector_of};
use super::windows::{fills_register, in_word};
use super::{CType, Kind, Member, MemberKind, Param, Passing, Plan, Planned, Platform, Scalar};
use crate::ir::Conv;
use crate::ir::types::F32;

const INTEGER_REGISTERS: usize = 4;
const VECTOR_REGISTERS: usize = 6;
const MOST_HOMOGENEOUS_MEMBERS: usize = 4;

/// Only takes up a vector register.
const VECTOR_PADDING: Param = Param { ty: F32, piece: None };

const NO_REGISTER: &str = "`__vectorcall` can pass varying data or a short vector only if it fills one vector \
    register of the target; pass a pointer";
const DISPUTED: &str = "C compilers may not agree on where `__vectorcall` puts these arguments; pass the struct of \
    floats by pointer";

/// The number that ends a function's symbol: the bytes of its arguments, each rounded up to a word.
pub(crate) fn decoration_bytes(params: &[CType]) -> u64 {
    params.iter().map(|param| param.bytes.next_multiple_of(8)).fold(0, u64::saturating_add)
}

pub(super) fn plan(platform: Platform, result: &CType, params: &[CType]) -> Planned<Plan> {
    let result = if is_four_halves(result) { Passing::Address } else { classify(platform, result)? };
    // The address for a result in memory takes the first position.
    let mut positions = if result.is_address() { vec![Passing::Address] } else { Vec::new() };
    let first_argument = positions.len();
    for param in params {
        positions.push(classify(platform, param)?);
    }
    limit_to_registers(&mut positions, result.is_address())?;
    let params = order(&positions)?;
    Ok(Plan { conv: Conv::Vectorcall, result, args: positions.split_off(first_argument), params })
}

/// Clang has only three registers in which to return `float16`s, and so returns a struct of four in memory.
/// Microsoft's compiler has no such type.
fn is_four_halves(value: &CType) -> bool {
    let Kind::Struct(members) = &value.kind else { return false };
    let is_half = |member: &Member| member.kind == MemberKind::Scalar(Scalar::F16);
    members.len() == 4 && members.iter().all(is_half) && is_homogeneous(members, value.bytes)
}

/// How a value is passed if there are registers enough.
fn classify(platform: Platform, value: &CType) -> Planned<Passing> {
    match &value.kind {
        _ if fills_register(platform, value)? => Ok(Passing::in_vector_register(value)),
        Kind::Varying(_) | Kind::ShortVector => Err(NO_REGISTER.into()),
        Kind::Struct(members) if is_homogeneous(members, value.bytes) => {
            member_types(platform, members).map(Passing::Members)
        }
        _ => Ok(in_word(value)),
    }
}

/// Whether a struct is one to four floats, or vectors that fill a register, all of one size and with no padding.
fn is_homogeneous(members: &[Member], struct_bytes: u64) -> bool {
    let Some(first) = members.first() else { return false };
    let is_float = |member: &Member| matches!(member.kind, MemberKind::Scalar(scalar) if scalar.is_float());
    let is_vector = |member: &Member| matches!(member.kind, MemberKind::Varying(_)) && member.bytes >= XMM_BYTES;
    members.len() <= MOST_HOMOGENEOUS_MEMBERS
        && (members.iter().all(is_float) || members.iter().all(is_vector))
        && members.iter().all(|member| member.bytes == first.bytes)
        && first.bytes * members.len() as u64 == struct_bytes
}

/// The IR's types for the members of a homogeneous struct.
fn member_types(platform: Platform, members: &[Member]) -> Planned<Types> {
    let mut types = Types::new();
    for member in members {
        types.push(match member.kind {
            MemberKind::Scalar(scalar) => scalar.passed_as(),
            // In the IR, a varying `bool` is a mask, and not the bytes that it is in a struct.
            MemberKind::Varying(lane) if platform.fits_register(member.bytes)? && lane != Scalar::Bool => {
                vector_of(lane, member.bytes)
            }
            _ => return Err(NO_REGISTER.into()),
        });
    }
    Ok(types)
}

/// Whether a value is one float or one vector, which takes the vector register of its position.
fn is_float_or_vector(passing: &Passing) -> bool {
    matches!(passing, Passing::Direct(_) | Passing::Pieces(_)) && !passing.types()[0].is_int()
}

/// Sends by address the vectors and the homogeneous structs that get no registers.
fn limit_to_registers(positions: &mut [Passing], has_result_address: bool) -> Planned<()> {
    let taken = positions.iter().take(VECTOR_REGISTERS).filter(|passing| is_float_or_vector(passing)).count();
    let mut free = VECTOR_REGISTERS - taken;
    // Clang counts a register for a sixth argument that the result's address has pushed onto the stack.
    let is_last_register_disputed =
        has_result_address && positions.get(VECTOR_REGISTERS).is_some_and(is_float_or_vector);
    for (position, passing) in positions.iter_mut().enumerate() {
        if let Passing::Members(members) = passing {
            if members.len() > free {
                *passing = Passing::Address;
            } else if members.len() == free && is_last_register_disputed {
                return Err(DISPUTED.into());
            } else {
                free -= members.len();
            }
        } else if position >= VECTOR_REGISTERS && passing.types()[0].is_vector() {
            *passing = Passing::Address;
        }
    }
    Ok(())
}

/// The parameters: those in general registers, then those in vector registers, then the words of the stack.
fn order(positions: &[Passing]) -> Planned<Vec<Param>> {
    let mut integers = vec![Param::PADDING; INTEGER_REGISTERS];
    let mut vectors = vec![VECTOR_PADDING; VECTOR_REGISTERS];
    let mut stack = Vec::new();
    let mut members = Vec::new();
    let mut next_piece = 0..;
    let mut is_stack_disputed = false;
    for (position, passing) in positions.iter().enumerate() {
        let pieces: Vec<Param> =
            passing.types().into_iter().zip(&mut next_piece).map(|(ty, index)| Param::piece(index, ty)).collect();
        if matches!(passing, Passing::Members(_)) {
            members.extend(pieces);
            // Past the sixth position, Microsoft's manual gives such a struct a word of the stack, and Clang does not.
            is_stack_disputed |= position >= VECTOR_REGISTERS;
        } else if position < VECTOR_REGISTERS && is_float_or_vector(passing) {
            vectors[position] = pieces[0];
        } else if position < INTEGER_REGISTERS {
            integers[position] = pieces[0];
        } else if is_stack_disputed {
            return Err(DISPUTED.into());
        } else {
            stack.push(pieces[0]);
        }
        // The fifth and the sixth position have their words of the stack, even if they are passed in registers.
        if (INTEGER_REGISTERS..VECTOR_REGISTERS).contains(&position) {
            stack.resize(position + 1 - INTEGER_REGISTERS, Param::PADDING);
        }
    }
    // The callee may write to all the words of the stack that it is owed.
    stack.resize(stack.len().max(positions.len().saturating_sub(INTEGER_REGISTERS)), Param::PADDING);

    let free_registers = vectors.iter_mut().filter(|register| register.piece.is_none());
    for (register, member) in free_registers.zip(members) {
        *register = member;
    }
    // With nothing on the stack, the registers need not be used up.
    if stack.is_empty() {
        for registers in [&mut integers, &mut vectors] {
            while registers.last().is_some_and(|param| param.piece.is_none()) {
                registers.pop();
            }
        }
    }
    Ok([integers, vectors, stack].concat())
}
