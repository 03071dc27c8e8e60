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

use super::PADDING;
use super::plan::{CType, Kind, Params, Passing, Planned, Planner, XMM_BYTES};
use crate::ir::types::F32;
use crate::lang::lower::Context;
use crate::lang::lower::functions::TypeList;
use crate::lang::types::Signature;

const INTEGER_REGISTERS: usize = 4;
const VECTOR_REGISTERS: usize = 6;
const MOST_MEMBERS: u64 = 4;

const NO_REGISTER: &str = "`__vectorcall` can pass varying data or a short vector only if it fills one vector \
    register of the target; pass a pointer";
const DISPUTED: &str = "C compilers may not agree on where `__vectorcall` puts these arguments; pass the struct of \
    floats by pointer";

impl Context<'_> {
    /// The number that ends a function's symbol.
    pub(in crate::lang::lower) fn argument_bytes(&self, signature: &Signature) -> u64 {
        let bytes = signature.params.iter().map(|&ty| self.planner().c_type(ty).bytes.next_multiple_of(8));
        bytes.fold(0, u64::saturating_add)
    }
}

impl Planner<'_> {
    pub(super) fn plan_vectorcall(&self, result: CType, params: &[CType]) -> Planned<(Passing, Vec<Passing>, Params)> {
        let returned = self.with_free_registers(result)?;
        let hidden = matches!(returned, Passing::Address);
        let mut passed = Vec::from_iter(hidden.then_some(Passing::Address));
        for &param in params {
            passed.push(self.with_free_registers(param)?);
        }
        limit_to_registers(&mut passed, hidden)?;
        let ir_params = order(&passed)?;
        Ok((returned, passed.split_off(hidden.into()), ir_params))
    }

    /// How a value crosses if there are registers enough.
    fn with_free_registers(&self, value: CType) -> Planned<Passing> {
        match value.kind {
            Kind::Vector if self.is_windows_vector(value)? => Ok(self.in_vector_register(value)),
            Kind::Vector => Err(NO_REGISTER.into()),
            Kind::Struct => Ok(self.homogeneous_members(value)?.map_or(self.in_word(value), Passing::Members)),
            Kind::Void | Kind::Scalar => Ok(self.in_word(value)),
        }
    }

    /// A struct's members, if they are one to four floats or vectors of one size, with no padding.
    fn homogeneous_members(&self, value: CType) -> Planned<Option<TypeList>> {
        let types = self.types;
        if !(1..=MOST_MEMBERS).contains(&types.scalar_count(value.ty)) || types.has_soa_member(value.ty) {
            return Ok(None);
        }
        let members = types.scalar_types(value.ty);
        let (first, bytes) = (members[0], types.size(members[0]));
        let is_homogeneous = members.iter().all(|&member| {
            let is_vector = member.is_varying() && !types.is_soa_pointer(member);
            let is_float_or_vector = is_vector || member.representation().is_float();
            is_float_or_vector && member.is_varying() == first.is_varying() && types.size(member) == bytes
        });
        if !is_homogeneous || bytes * members.len() as u64 != value.bytes || first.is_varying() && bytes < XMM_BYTES {
            return Ok(None);
        }
        let is_mask = |&member| self.c_type(member).ty != member;
        if first.is_varying() && (!self.fits_register(bytes)? || members.iter().any(is_mask)) {
            return Err(NO_REGISTER.into());
        }
        Ok(Some(members.into_iter().map(|member| self.carried(member)).collect()))
    }
}

/// Whether a value is one float or one vector.
fn is_vector_class(passing: &Passing) -> bool {
    matches!(passing, Passing::Direct(_) | Passing::Pieces(_)) && !passing.types()[0].is_int()
}

/// Sends by address the vectors and the homogeneous structs that get no registers.
fn limit_to_registers(passed: &mut [Passing], hidden: bool) -> Result<(), &'static str> {
    let taken = passed.iter().take(VECTOR_REGISTERS).filter(|passing| is_vector_class(passing)).count();
    let mut free = VECTOR_REGISTERS - taken;
    // Clang counts a register for a sixth argument that the result's address has pushed onto the stack.
    let last_is_disputed = hidden && passed.get(VECTOR_REGISTERS).is_some_and(is_vector_class);
    for (position, passing) in passed.iter_mut().enumerate() {
        match &*passing {
            Passing::Direct(_) | Passing::Pieces(_)
                if passing.types()[0].is_vector() && position >= VECTOR_REGISTERS =>
            {
                *passing = Passing::Address;
            }
            Passing::Members(members) if members.len() > free => *passing = Passing::Address,
            Passing::Members(members) if members.len() == free && last_is_disputed => return Err(DISPUTED),
            Passing::Members(members) => free -= members.len(),
            _ => {}
        }
    }
    Ok(())
}

/// Integer registers, then vector registers, then the stack, where each position past the fourth has a word.
fn order(passed: &[Passing]) -> Result<Params, &'static str> {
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
