//! Where values are stored, and how a small one is read and written.

use super::Lowerer;
use crate::ir::types::I32;
use crate::ir::{TypeExt, Value, Values};
use crate::kernel::{Scalar, Stored, Variable, Write};
use crate::lang::limits;
use crate::lang::typed::{Body, LocalId, Place, PlaceKind};
use crate::lang::types::{Part, Shape, Ty};

#[derive(Clone, Copy)]
pub(super) enum Location {
    /// A variable that keeps its first value.
    Fixed(Value),
    Register(Variable),
    Memory(Memory),
}

#[derive(Clone, Copy)]
pub(super) struct Memory {
    /// Uniform or varying.
    pub(super) address: Value,
    /// For a slice of an `soa` block, which one it is, as an `int32`.
    pub(super) position: Option<Value>,
    /// The type as it lies in memory.
    pub(super) ty: Ty,
}

impl Memory {
    pub(super) fn at(address: Value, ty: Ty) -> Self {
        Self { address, position: None, ty }
    }
}

fn stored(ty: Ty) -> Stored {
    if ty.is_varying() { Stored::Varying } else { Stored::Uniform }
}

impl<'c> Lowerer<'_, 'c, '_> {
    /// Memory in the frame, which can be accessed in whole 8-byte words.
    pub(super) fn slot(&mut self, ty: Ty, align: u32) -> Memory {
        let bytes = self.types.size(ty).next_multiple_of(8);
        self.frame_bytes += bytes;
        if self.frame_bytes > limits::FRAME_BYTES {
            let message =
                format!("this function's variables take more than the limit of {} bytes", limits::FRAME_BYTES);
            self.kernel.refuse(self.kernel.loc(), &message);
        }
        Memory::at(self.kernel.slot(bytes as u32, align), ty)
    }

    pub(super) fn temporary(&mut self, ty: Ty) -> Memory {
        self.slot(ty, self.types.align(ty))
    }

    /// Gives a variable its storage. One that a `goto` let code use before its declaration has it already.
    pub(super) fn allocate_local(&mut self, id: LocalId) -> Location {
        let local = &self.activation.body.expect("a variable belongs to a body").locals[id];
        let is_kept_in_parts = self.keeps_variables() && self.types.is_soa_pointer(local.ty);
        let location = match self.activation.locals[id] {
            Some(memory @ Location::Memory(_)) => memory,
            _ if local.ty.is_aggregate() || local.address_taken || is_kept_in_parts => {
                Location::Memory(self.slot(local.ty, local.least_align.max(self.types.align(local.ty))))
            }
            _ if self.keeps_variables() => {
                let undefined = self.kernel.undefined(self.types.register_type(local.ty));
                Location::Register(self.kernel.variable_in_frame(undefined))
            }
            _ => Location::Register(self.kernel.variable(self.types.register_type(local.ty))),
        };
        *self.activation.locals[id].insert(location)
    }

    /// Declares a variable that is not an aggregate, with its first value.
    pub(super) fn define_local(&mut self, id: LocalId, value: Value) {
        let is_fixed =
            |body: &Body| body.labels.is_empty() && !body.locals[id].may_change && !body.locals[id].address_taken;
        // At `-O0` it is read from the frame, where a debugger may change it. But the number of a tile must stay a constant.
        let may_be_fixed = !self.keeps_variables() || self.cx.program.has_tiles && self.kernel.ty(value).is_int();
        if may_be_fixed && self.activation.body.is_some_and(is_fixed) {
            self.activation.locals[id] = Some(Location::Fixed(value));
        } else {
            let location = self.allocate_local(id);
            self.store(location, &[value], Write::Initialize);
        }
        self.show(id);
    }

    /// Says that what some memory held no longer matters, so that a masked write need not keep it alive.
    pub(super) fn forget_contents(&mut self, memory: Memory) {
        if self.types.has_varying_part(memory.ty) && !self.types.is_large(memory.ty) {
            self.types.each_scalar(memory.ty, 0, &mut |part| {
                if part.ty.is_varying() {
                    let scalar = part.ty.representation();
                    let undefined = self.kernel.undefined(scalar.uniform().lanes(self.kernel.lanes()));
                    let address = self.kernel.offset(memory.address, part.offset);
                    self.kernel.store(scalar, Stored::Varying, address, undefined, Write::Initialize);
                }
            });
        }
    }

    pub(super) fn location(&mut self, place: &'c Place) -> Location {
        match place.kind {
            PlaceKind::Local(id) => self.activation.locals[id].unwrap_or_else(|| self.allocate_local(id)),
            _ => Location::Memory(self.memory(place)),
        }
    }

    /// A place that is an aggregate, or whose address is taken.
    pub(super) fn memory(&mut self, place: &'c Place) -> Memory {
        match &place.kind {
            PlaceKind::Local(_) => match self.location(place) {
                Location::Memory(memory) => memory,
                Location::Fixed(_) | Location::Register(_) => {
                    unreachable!("a variable whose address is needed lives in memory")
                }
            },
            PlaceKind::Global(id) => {
                let symbol = self.cx.global_symbol(*id);
                Memory::at(self.kernel.symbol_address(symbol), place.ty)
            }
            PlaceKind::Deref(pointer) => self.pointee(pointer),
            PlaceKind::Member(outer, position) => {
                let outer = self.memory(outer);
                self.part_of(outer, self.types.part(outer.ty, *position))
            }
            PlaceKind::Element(array, index) => {
                let first = Memory { ty: place.ty, ..self.memory(array) };
                let (scalar, index) = (index.ty.representation(), self.scalar(index));
                if place.sliced && !array.sliced {
                    self.slice(first, scalar, index)
                } else if matches!(array.ty.shape, Shape::Array(_, Some(2..))) {
                    // An array of one element may stand for any number of them at the end of a struct.
                    self.element_of_array(first, scalar, index)
                } else {
                    self.element(first, scalar, index)
                }
            }
            PlaceKind::Temporary(value) => self.in_contiguous_memory(value),
        }
    }

    pub(super) fn part_of(&mut self, outer: Memory, part: Part) -> Memory {
        Memory { address: self.kernel.offset(outer.address, part.offset), ty: part.ty, ..outer }
    }

    pub(super) fn scalar_address(&mut self, memory: Memory, part: Part) -> Value {
        let address = self.kernel.offset(memory.address, part.offset);
        let bytes = part.ty.representation().bytes().into();
        memory.position.map_or(address, |position| self.kernel.index(address, Scalar::I32, position, bytes))
    }

    /// Reads a value that is not large.
    pub(super) fn load(&mut self, location: Location) -> Values {
        let mut values = Values::new();
        match location {
            Location::Fixed(value) => values.push(value),
            Location::Register(variable) => values.push(self.kernel.get(variable)),
            Location::Memory(memory) => {
                self.types.each_scalar(memory.ty, 0, &mut |part| values.push(self.load_scalar(memory, part)));
            }
        }
        values
    }

    fn load_scalar(&mut self, memory: Memory, part: Part) -> Value {
        if self.types.sliced_target(part.ty).is_some() {
            let [block, position] = self.types.soa_pointer_parts(part).map(|member| self.load_scalar(memory, member));
            return self.pack_slice_pointer(block, Some(position));
        }
        let address = self.scalar_address(memory, part);
        self.kernel.load(part.ty.representation(), stored(part.ty), address)
    }

    /// Writes a value that is not large. In memory, a uniform scalar goes to every lane that needs one.
    pub(super) fn store(&mut self, location: Location, values: &[Value], write: Write) {
        let memory = match location {
            Location::Fixed(_) => unreachable!("a variable that is assigned is not fixed"),
            Location::Register(variable) => return self.kernel.set(variable, values[0], write),
            Location::Memory(memory) => memory,
        };
        let mut values = values.iter();
        self.types.each_scalar(memory.ty, 0, &mut |part| {
            let value = *values.next().expect("there is a value for each scalar");
            self.store_scalar(memory, part, value, write);
        });
    }

    fn store_scalar(&mut self, memory: Memory, part: Part, mut value: Value, write: Write) {
        if self.types.is_soa_pointer(part.ty) {
            let [block_part, position_part] = self.types.soa_pointer_parts(part);
            let pointee = self.memory_at_pointer(value, part.ty);
            // A pointer to a whole array is at the start of a block.
            let position = pointee.position.unwrap_or_else(|| self.kernel.constant(I32, 0));
            self.store_scalar(memory, block_part, pointee.address, write);
            self.store_scalar(memory, position_part, position, write);
            return;
        }
        let (scalar, address) = (part.ty.representation(), self.scalar_address(memory, part));
        if part.ty.is_varying() || self.kernel.is_varying(address) {
            value = self.kernel.broadcast(scalar, value);
        }
        self.kernel.store(scalar, stored(part.ty), address, value, write);
    }
}
