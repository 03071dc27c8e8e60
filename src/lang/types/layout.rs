//! Sizes, alignments and offsets, which are ispc's, since C code shares these structs.
//!
//! A varying scalar is aligned to its whole size. A uniform short vector is padded to a power of two,
//! and to at least 16 bytes of the target's elements. Sizes saturate rather than overflow.
//!
//! A value of an `soa<N>` type is a *block*: it holds each scalar N times, side by side. One of the N structs in a
//! block is a *slice*. A pointer to an `soa` type is like a struct of a block's address and a position in the block, an
//! `int32`. If it is varying, all the addresses come before all the positions.

use super::{Shape, StructId, Ty, Types, Variability};
use crate::kernel::Scalar;

/// An array or a struct with more scalars than this is large.
const MOST_SCALARS: u64 = 64;

const ADDRESS_BYTES: u64 = 8;
const POSITION_BYTES: u64 = 4;

#[derive(Clone)]
pub(super) struct Layout {
    offsets: Vec<u64>,
    size: u64,
    align: u32,
    scalars: u64,
}

/// A member or an element, within the value that has it.
#[derive(Clone, Copy, Debug)]
pub(in crate::lang) struct Part {
    pub(in crate::lang) ty: Ty,
    pub(in crate::lang) offset: u64,
}

fn aligned(offset: u64, align: u32) -> u64 {
    offset.checked_next_multiple_of(align.into()).unwrap_or(u64::MAX)
}

impl Types {
    /// Finds the layout of a defined struct for a variability, and of the structs inside it.
    pub(in crate::lang) fn lay_out(&mut self, id: StructId, variability: Variability) {
        if self.structs[id].layouts.iter().any(|(known, _)| *known == variability) {
            return;
        }
        let mut layout = Layout { offsets: Vec::new(), size: 0, align: self.structs[id].least_align, scalars: 0 };
        for position in 0..self.structs[id].members().len() {
            let ty = self.structs[id].members()[position].ty.bound(variability);
            let innermost = self.innermost_element(ty);
            if let Shape::Struct(inner) = innermost.shape {
                self.lay_out(inner, innermost.variability);
            }
            let offset = aligned(layout.size, self.align(ty));
            layout.offsets.push(offset);
            layout.size = offset.saturating_add(self.size(ty));
            layout.align = layout.align.max(self.align(ty));
            layout.scalars = layout.scalars.saturating_add(self.scalar_count(ty));
        }
        layout.size = aligned(layout.size.max(1), layout.align);
        self.structs[id].layouts.push((variability, layout));
    }

    fn layout(&self, id: StructId, variability: Variability) -> Option<&Layout> {
        self.structs[id].layouts.iter().find(|(known, _)| *known == variability).map(|(_, layout)| layout)
    }

    /// How many values of a scalar lie side by side.
    fn copies(&self, ty: Ty) -> u64 {
        u64::from(if ty.is_varying() { self.lanes } else { ty.soa_width().unwrap_or(1) })
    }

    /// The `soa` type that a pointer leads to a slice of.
    pub(in crate::lang) fn sliced_target(&self, ty: Ty) -> Option<Ty> {
        match ty.shape {
            Shape::Pointer(to) if self[to].soa_width().is_some() && !self[to].is_array() => Some(self[to]),
            _ => None,
        }
    }

    pub(in crate::lang) fn is_soa_pointer(&self, ty: Ty) -> bool {
        ty.is_pointer() && self.target(ty).is_some_and(|target| target.soa_width().is_some())
    }

    /// The two members of a pointer to an `soa` type, as it lies in memory: the block's address, and the position.
    pub(in crate::lang) fn soa_pointer_parts(&self, pointer: Part) -> [Part; 2] {
        let member = |scalar| Ty::new(Shape::Scalar(scalar), pointer.ty.variability);
        let position_offset = pointer.offset + ADDRESS_BYTES * self.copies(pointer.ty);
        [Part { ty: member(Scalar::U64), ..pointer }, Part { ty: member(Scalar::I32), offset: position_offset }]
    }

    /// In bytes. An incomplete type has none, and an unbound one counts as varying.
    pub(in crate::lang) fn size(&self, ty: Ty) -> u64 {
        let ty = ty.bound(Variability::Varying);
        let scalar = u64::from(ty.representation().bytes());
        let copies = self.copies(ty);
        match ty.shape {
            Shape::Pointer(_) if self.is_soa_pointer(ty) => {
                aligned((ADDRESS_BYTES + POSITION_BYTES) * copies, self.align(ty))
            }
            Shape::Scalar(_) | Shape::Enum(_) | Shape::Pointer(_) | Shape::Reference(_) => scalar * copies,
            Shape::Vector(_, length) if ty.variability == Variability::Uniform => {
                scalar * u64::from(length.next_power_of_two().max(self.least_vector_length))
            }
            Shape::Vector(_, length) => scalar * copies * u64::from(length),
            Shape::Array(_, length) => self.size(self.part(ty, 0).ty).saturating_mul(length.unwrap_or(0).into()),
            Shape::Struct(id) => self.layout(id, ty.variability).map_or(0, |layout| layout.size),
            Shape::Error | Shape::Void | Shape::Function(_) | Shape::Overloaded(_) => 0,
        }
    }

    pub(in crate::lang) fn align(&self, ty: Ty) -> u32 {
        match (ty.shape, ty.variability) {
            (Shape::Struct(id), variability) => self.layout(id, variability).map_or(1, |layout| layout.align),
            (Shape::Array(..), _) | (Shape::Vector(..), Variability::Varying) => self.align(self.part(ty, 0).ty),
            (_, Variability::Soa(_)) => ty.representation().bytes(),
            _ if self.is_soa_pointer(ty) => (ADDRESS_BYTES * self.copies(ty.bound(Variability::Varying))) as u32,
            _ => self.size(ty).max(1) as u32,
        }
    }

    /// How many uniform or varying scalars a value is made of.
    pub(in crate::lang) fn scalar_count(&self, ty: Ty) -> u64 {
        match ty.shape {
            Shape::Void => 0,
            Shape::Vector(_, length) => length.into(),
            Shape::Array(element, length) => {
                self.scalar_count(self[element]).saturating_mul(length.unwrap_or(0).into())
            }
            Shape::Struct(id) => self.layout(id, Variability::Uniform).map_or(0, |layout| layout.scalars),
            _ => 1,
        }
    }

    /// Whether a value is copied from memory to memory, and is never a list of its scalars.
    pub(in crate::lang) fn is_large(&self, ty: Ty) -> bool {
        (ty.is_array() || ty.is_struct()) && (self.scalar_count(ty) > MOST_SCALARS || self.has_soa_member(ty))
    }

    /// How many members or elements an aggregate has.
    pub(in crate::lang) fn part_count(&self, ty: Ty) -> usize {
        match ty.shape {
            Shape::Vector(_, length) | Shape::Array(_, Some(length)) => length as usize,
            Shape::Struct(id) => self.structs[id].members().len(),
            _ => 0,
        }
    }

    /// A member or an element of an aggregate.
    pub(in crate::lang) fn part(&self, ty: Ty, position: usize) -> Part {
        if let Shape::Struct(id) = ty.shape {
            let member = self.structs[id].members()[position].ty.bound(ty.variability);
            let offset = self.layout(id, ty.variability).map_or(0, |layout| layout.offsets[position]);
            return Part { ty: member.with_const(member.constant || ty.constant), offset };
        }
        let element = self.element(ty).unwrap_or(Ty::ERROR);
        Part { ty: element, offset: if position == 0 { 0 } else { self.size(element).saturating_mul(position as u64) } }
    }

    /// Visits the scalars of a value that begins at `offset`, in order.
    pub(in crate::lang) fn each_scalar(&self, ty: Ty, offset: u64, visit: &mut impl FnMut(Part)) {
        if !ty.is_aggregate() && !ty.is_void() {
            return visit(Part { ty, offset });
        }
        if self.scalar_count(ty) > 0 {
            for position in 0..self.part_count(ty) {
                let part = self.part(ty, position);
                self.each_scalar(part.ty, offset + part.offset, visit);
            }
        }
    }
}
