//! The System V convention: which registers or words of the stack each argument takes.
//!
//! A value of up to 16 bytes is classified word by word, and a vector takes one register. Anything else, and anything
//! for which too few registers are left, is copied to the stack. The IR puts an integer there only when the
//! registers are used up, so the list is ordered and padded:
//!
//! ```text
//! f(struct { int64 a, b, c; } s, float x, int n)     =>     (n, _, _, _, _, _, x, s.a, s.b, s.c)
//! ```

use super::PADDING;
use super::plan::{CType, Kind, Params, Passing, Planned, Planner, XMM_BYTES};
use crate::ir::types::{F64, I64};
use crate::kernel::Scalar;
use crate::lang::lower::Context;
use crate::lang::lower::functions::TypeList;
use crate::lang::types::{Part, Ty};

const INTEGER_REGISTERS: usize = 6;
const VECTOR_REGISTERS: usize = 8;
/// The bytes of `__m64`. A smaller vector counts as an integer.
const LEAST_VECTOR_BYTES: u64 = 8;
/// The bytes of `__m512`. Nothing larger is passed in registers.
const MOST_VECTOR_BYTES: u64 = 64;

/// A part of a value that is not taken apart further.
struct Leaf {
    offset: u64,
    bytes: u64,
    class: Class,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Integer,
    Float,
    Vector,
}

impl Planner<'_> {
    pub(super) fn plan_system_v(&self, result: CType, params: &[CType]) -> Planned<(Passing, Vec<Passing>, Params)> {
        let returned = self.classify(result)?.unwrap_or(Passing::Address);
        let (mut integers, mut vectors, mut stack) = (Params::new(), Params::new(), Params::new());
        if matches!(returned, Passing::Address) {
            integers.push((I64, Some(0)));
        }
        let (mut passed, mut position) = (Vec::new(), integers.len());
        for &param in params {
            let fits = |passing: &Passing| {
                let pieces = passing.types();
                let wanted = pieces.iter().filter(|piece| piece.is_int()).count();
                integers.len() + wanted <= INTEGER_REGISTERS
                    && vectors.len() + pieces.len() - wanted <= VECTOR_REGISTERS
            };
            let in_registers = self.classify(param)?.filter(fits);
            let is_on_stack = in_registers.is_none();
            let passing = match in_registers {
                Some(passing) => passing,
                None if param.kind == Kind::Scalar => Passing::Direct(self.carried(param.ty)),
                None => Passing::words(param.bytes),
            };
            if is_on_stack {
                let align_words = self.types.align(param.ty).div_ceil(8) as usize;
                stack.resize(stack.len().next_multiple_of(align_words), PADDING);
            }
            for piece in passing.types() {
                let list = if is_on_stack {
                    &mut stack
                } else if piece.is_int() {
                    &mut integers
                } else {
                    &mut vectors
                };
                list.push((piece, Some(position)));
                position += 1;
            }
            passed.push(passing);
        }

        // The IR places scalars and vectors as C does, so a list that has nothing else keeps its order.
        let mut ir_params = [&integers[..], &vectors, &stack].concat();
        if passed.iter().all(|passing| matches!(passing, Passing::Direct(_))) {
            ir_params.sort_unstable_by_key(|&(_, position)| position);
        } else if !stack.is_empty() {
            integers.resize(INTEGER_REGISTERS, PADDING);
            ir_params = [integers, vectors, stack].concat();
        }
        Ok((returned, passed, ir_params))
    }

    /// How a value is passed if there are registers enough, or `None` if it always lies in memory.
    fn classify(&self, value: CType) -> Planned<Option<Passing>> {
        let mut leaves = Vec::new();
        match value.kind {
            Kind::Void => return Ok(Some(Passing::Nothing)),
            Kind::Scalar => return Ok(Some(Passing::Direct(self.carried(value.ty)))),
            _ if value.bytes > MOST_VECTOR_BYTES => return Ok(None),
            Kind::Vector => leaves.push(vector_leaf(0, value.bytes)),
            Kind::Struct => self.find_leaves(value.ty, 0, &mut leaves),
        }
        let is_one_vector = matches!(leaves[..], [Leaf { bytes, class: Class::Vector, .. }] if bytes == value.bytes);
        if is_one_vector && (value.bytes >= XMM_BYTES || !value.ty.is_aggregate()) {
            return Ok(self.fits_register(value.bytes)?.then(|| self.in_vector_register(value)));
        }
        if value.bytes > XMM_BYTES {
            return Ok(None);
        }
        // A last word that is only padding takes no register.
        let mut words = TypeList::new();
        for leaf in leaves {
            let (first, end) = (leaf.offset as usize / 8, (leaf.offset + leaf.bytes).div_ceil(8) as usize);
            words.resize(end, F64);
            if leaf.class == Class::Integer {
                words[first..].fill(I64);
            }
        }
        Ok(Some(Passing::Pieces(words)))
    }

    /// The header gives an `soa` member integers for its bytes, and an empty struct one byte.
    fn find_leaves(&self, ty: Ty, offset: u64, leaves: &mut Vec<Leaf>) {
        let (bytes, parts) = (self.types.size(ty), self.types.part_count(ty));
        if bytes == 0 {
            return;
        }
        if ty.soa_width().is_some() || ty.is_struct() && self.types.size(self.first_part(ty)) == 0 {
            leaves.push(Leaf {
                offset,
                bytes: if ty.soa_width().is_some() { bytes } else { 1 },
                class: Class::Integer,
            });
        } else if ty.is_aggregate() {
            for position in 0..parts {
                let part = self.types.part(ty, position);
                self.find_leaves(part.ty, offset + part.offset, leaves);
            }
        } else if self.types.is_soa_pointer(ty) {
            for part in self.types.soa_pointer_parts(Part { ty, offset }) {
                self.find_leaves(part.ty, part.offset, leaves);
            }
        } else if ty.is_varying() {
            leaves.push(vector_leaf(offset, bytes));
        } else {
            let class = if ty.representation().is_float() { Class::Float } else { Class::Integer };
            leaves.push(Leaf { offset, bytes, class });
        }
    }

    /// A struct's first member, or `void` if it has none.
    fn first_part(&self, ty: Ty) -> Ty {
        if self.types.part_count(ty) == 0 { Ty::VOID } else { self.types.part(ty, 0).ty }
    }
}

fn vector_leaf(offset: u64, bytes: u64) -> Leaf {
    Leaf { offset, bytes, class: if bytes < LEAST_VECTOR_BYTES { Class::Integer } else { Class::Vector } }
}

impl Context<'_> {
    /// The words in which a struct is passed, if a `float16` member is then in a vector register.
    pub(in crate::lang::lower) fn words_with_float16(&self, ty: Ty) -> Option<Vec<Scalar>> {
        let planner = self.planner();
        let value = CType { kind: Kind::Struct, ..planner.c_type(ty) };
        if self.options.windows
            || value.bytes > XMM_BYTES
            || planner.types.has_varying_part(ty)
            || ty.soa_width().is_some()
        {
            return None;
        }
        let Ok(Some(Passing::Pieces(words))) = planner.classify(value) else { return None };
        let mut has_float16 = false;
        planner.types.each_scalar(ty, 0, &mut |part| {
            has_float16 |= part.ty.representation() == Scalar::F16 && words.get(part.offset as usize / 8) == Some(&F64);
        });
        has_float16.then(|| words.iter().map(|&word| if word == F64 { Scalar::F64 } else { Scalar::U64 }).collect())
    }
}
