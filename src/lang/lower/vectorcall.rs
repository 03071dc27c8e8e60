//! Microsoft's x64 `__vectorcall`: which register or word of the stack each argument takes.
//!
//! It is the plain convention of Windows, but a float or a vector in one of the first six positions takes the vector
//! register of that number. Then each *homogeneous* struct, of one to four floats or vectors of one type, takes the
//! lowest of the six that are left. If too few are, it goes by address.
//!
//! `Conv::Vectorcall` only counts registers, so the parameters are ordered and padded to put each in its place:
//!
//! ```text
//! f(int a, struct { float x, y; } b, float c)     =>     (a, b.x, b.y, c)
//! g(float a, int b)                               =>     (_, b, a)
//! ```

use super::c_abi::{PADDING, Passing, Plan, classify};
use super::functions::TypeList;
use crate::ir::types::F32;
use crate::ir::{Conv, Type};
use crate::kernel::Scalar;
use crate::lang::types::{Signature, Ty, Types};

const INTEGER_REGISTERS: usize = 4;
const VECTOR_REGISTERS: usize = 6;
const MOST_MEMBERS: u64 = 4;
/// The bytes of `__m128`, the smallest vector that C passes in a vector register.
const LEAST_VECTOR_BYTES: u64 = 16;

const SHORT_VECTOR: &str =
    "`__vectorcall` cannot pass a short vector, which C may take for a struct or for an `__m128`; pass a pointer";
const NO_REGISTER: &str = "`__vectorcall` can pass varying data only as numbers that fill one vector register of the \
    target; pass a pointer";
const DISPUTED: &str = "C compilers may not agree on where `__vectorcall` puts these arguments; pass the struct of \
    floats by pointer";

/// The number that ends a function's symbol.
pub(super) fn argument_bytes(types: &Types, signature: &Signature) -> u64 {
    signature.params.iter().map(|&ty| types.size(ty).next_multiple_of(8)).fold(0, u64::saturating_add)
}

/// `vector_bytes` is the size of the target's registers. The error is a message for the user.
pub(super) fn plan(types: &Types, signature: &Signature, vector_bytes: u32) -> Result<Plan, &'static str> {
    let result = passing(types, signature.result, vector_bytes)?;
    let hidden = matches!(result, Passing::Address);
    let mut passed = Vec::from_iter(hidden.then_some(Passing::Address));
    for &ty in &signature.params {
        passed.push(passing(types, ty, vector_bytes)?);
    }
    limit_to_registers(&mut passed, hidden)?;
    let params = order(&passed)?;
    Ok(Plan { conv: Conv::Vectorcall, result, args: passed.split_off(hidden.into()), params })
}

/// How a value crosses if there are registers enough.
fn passing(types: &Types, ty: Ty, vector_bytes: u32) -> Result<Passing, &'static str> {
    if ty.vector_length().is_some() {
        return Err(SHORT_VECTOR);
    }
    let (mut members, mut bytes, mut fit) = (TypeList::new(), 0, true);
    if types.scalar_count(ty) <= MOST_MEMBERS && !types.has_soa_member(ty) {
        types.each_scalar(ty, 0, &mut |part| {
            let (scalar, size) = (part.ty.representation(), types.size(part.ty));
            if part.ty.is_varying() {
                fit &= scalar != Scalar::Bool && (LEAST_VECTOR_BYTES..=vector_bytes.into()).contains(&size);
            } else if !matches!(scalar, Scalar::F32 | Scalar::F64) {
                return;
            }
            members.push(types.register_type(part.ty));
            bytes += size;
        });
    }
    // C tells vectors apart only by their size.
    let is_like_first = |ty: &Type| (ty.is_vector(), ty.bytes()) == (members[0].is_vector(), members[0].bytes());
    let is_homogeneous = ty.is_aggregate() && bytes == types.size(ty) && members.iter().all(is_like_first);
    match () {
        () if !fit => Err(NO_REGISTER),
        () if is_homogeneous => Ok(Passing::Members(members)),
        () => Ok(classify(types, ty, true)),
    }
}

fn is_vector_class(passing: &Passing) -> bool {
    matches!(passing, Passing::Direct(Some(ty)) if !ty.is_int())
}

/// Sends by address the vectors and the homogeneous structs that get no registers.
fn limit_to_registers(passed: &mut [Passing], hidden: bool) -> Result<(), &'static str> {
    let taken = passed.iter().take(VECTOR_REGISTERS).filter(|passing| is_vector_class(passing)).count();
    let mut free = VECTOR_REGISTERS - taken;
    // Clang counts a register for a sixth argument that the result's address has pushed onto the stack.
    let last_is_disputed = hidden && passed.get(VECTOR_REGISTERS).is_some_and(is_vector_class);
    for (position, passing) in passed.iter_mut().enumerate() {
        match passing {
            Passing::Direct(Some(ty)) if ty.is_vector() && position >= VECTOR_REGISTERS => *passing = Passing::Copy,
            Passing::Members(members) if members.len() > free => *passing = Passing::Address,
            Passing::Members(members) if members.len() == free && last_is_disputed => return Err(DISPUTED),
            Passing::Members(members) => free -= members.len(),
            _ => {}
        }
    }
    Ok(())
}

/// Integer registers, then vector registers, then the stack, where each position past the fourth has a word.
fn order(passed: &[Passing]) -> Result<Vec<(Type, Option<usize>)>, &'static str> {
    let (mut integers, mut vectors) = ([PADDING; INTEGER_REGISTERS], [None; VECTOR_REGISTERS]);
    let (mut stack, mut members, mut count, mut is_disputed) = (Vec::new(), Vec::new(), 0, false);
    for (position, passing) in passed.iter().enumerate() {
        let pieces: Vec<_> = passing.types().into_iter().zip((count..).map(Some)).collect();
        count += pieces.len();
        match passing {
            Passing::Members(_) => {
                members.extend(pieces);
                // Past the sixth position, Microsoft's manual gives it a word of the stack, and Clang does not.
                is_disputed |= position >= VECTOR_REGISTERS;
            }
            _ if is_vector_class(passing) && position < VECTOR_REGISTERS => vectors[position] = Some(pieces[0]),
            _ if position < INTEGER_REGISTERS => integers[position] = pieces[0],
            _ if is_disputed => return Err(DISPUTED),
            _ => stack.push(pieces[0]),
        }
        if (INTEGER_REGISTERS..VECTOR_REGISTERS).contains(&position) {
            stack.resize(position + 1 - INTEGER_REGISTERS, PADDING);
        }
    }
    // The callee may write to the words of the stack that it is owed.
    stack.resize(stack.len().max(passed.len().saturating_sub(INTEGER_REGISTERS)), PADDING);
    let mut members = members.into_iter();
    let mut vectors = vectors.map(|piece| piece.or_else(|| members.next()).unwrap_or((F32, None))).to_vec();
    let mut integers = integers.to_vec();
    for registers in [&mut integers, &mut vectors].into_iter().filter(|_| stack.is_empty()) {
        while registers.pop_if(|(_, piece)| piece.is_none()).is_some() {}
    }
    Ok([integers, vectors, stack].concat())
}
