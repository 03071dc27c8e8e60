//! Where values are stored, and how they are read, written and copied.
//!
//! A pointer into an `soa` array is the address of a block, shifted left by a byte, with the position
//! in the block below it. So it is one scalar, and compares like any other pointer.

use super::Lowerer;
use crate::ir::types::{I32, I64};
use crate::ir::{TypeExt, Value, Values};
use crate::kernel::{BinaryOp, Comparison, Scalar, Unroll, Variable, Write};
use crate::lang::limits;
use crate::lang::typed::{Body, Expr, ExprKind, LocalId, Place, PlaceKind};
use crate::lang::types::{Part, Ty, Types};

const POSITION_BITS: u64 = 8;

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
    position: Option<Value>,
    /// The type as it lies in memory.
    pub(super) ty: Ty,
}

impl Memory {
    pub(super) fn at(address: Value, ty: Ty) -> Self {
        Self { address, position: None, ty }
    }
}

impl Types {
    /// The `soa` type that a pointer leads to a slice of.
    pub(super) fn sliced_target(&self, ty: Ty) -> Option<Ty> {
        self.target(ty).filter(|target| ty.is_pointer() && target.soa_width().is_some() && !target.is_array())
    }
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

    /// Gives a variable its storage. The two copies of a `foreach` body share their slots.
    pub(super) fn allocate_local(&mut self, id: LocalId) -> Location {
        let local = &self.activation.body.expect("a variable belongs to a body").locals[id];
        let location = match self.activation.locals[id] {
            Some(memory @ Location::Memory(_)) => memory,
            _ if local.ty.is_aggregate() || local.address_taken => Location::Memory(self.slot(local.ty, local.align)),
            _ => Location::Register(self.kernel.variable(self.types.register_type(local.ty))),
        };
        *self.activation.locals[id].insert(location)
    }

    /// Declares a variable that is not an aggregate, with its first value.
    pub(super) fn define_local(&mut self, id: LocalId, value: Value) {
        let is_fixed =
            |body: &Body| body.labels.is_empty() && !body.locals[id].may_change && !body.locals[id].address_taken;
        if self.activation.body.is_some_and(is_fixed) {
            self.activation.locals[id] = Some(Location::Fixed(value));
            return;
        }
        let location = self.allocate_local(id);
        self.store(location, &[value], Write::Initialize);
    }

    /// Says that what some memory held no longer matters, so that a masked write need not keep it alive.
    pub(super) fn forget_contents(&mut self, memory: Memory) {
        if self.types.has_varying_part(memory.ty) && !self.types.is_large(memory.ty) {
            self.types.each_scalar(memory.ty, 0, &mut |part| {
                if part.ty.is_varying() {
                    let scalar = part.ty.representation();
                    let undefined = self.kernel.undefined(scalar.uniform().lanes(self.kernel.lanes()));
                    let address = self.kernel.offset(memory.address, part.offset);
                    self.kernel.store(scalar, true, address, undefined, Write::Initialize);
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
                } else {
                    self.element(first, scalar, index)
                }
            }
            PlaceKind::Temporary(value) => self.materialized(value),
        }
    }

    /// Evaluates an expression into memory that is laid out as its type says: neither scattered nor a slice.
    fn materialized(&mut self, expr: &'c Expr) -> Memory {
        let held = self.in_memory(expr);
        if self.is_contiguous(held) {
            return held;
        }
        let copy = self.temporary(expr.ty);
        self.transfer(copy, Some(held), Write::Initialize);
        copy
    }

    fn is_contiguous(&self, memory: Memory) -> bool {
        memory.position.is_none() && !self.kernel.is_varying(memory.address)
    }

    pub(super) fn part_of(&mut self, outer: Memory, part: Part) -> Memory {
        Memory { address: self.kernel.offset(outer.address, part.offset), ty: part.ty, ..outer }
    }

    fn element(&mut self, first: Memory, scalar: Scalar, index: Value) -> Memory {
        Memory { address: self.kernel.index(first.address, scalar, index, self.types.size(first.ty)), ..first }
    }

    /// The slice that is `index` slices after another.
    fn slice(&mut self, first: Memory, scalar: Scalar, index: Value) -> Memory {
        let width = u64::from(first.ty.soa_width().unwrap_or(1));
        let wide = if scalar.bytes() == 8 { Scalar::I64 } else { Scalar::I32 };
        let mut index = self.kernel.convert(scalar, wide, index);
        if let Some(position) = first.position {
            let position = self.kernel.convert(Scalar::I32, wide, position);
            index = self.mixed(BinaryOp::Add, wide, index, position);
        }
        let block = self.with_constant(BinaryOp::Shr, wide, index, width.ilog2().into());
        let position = self.with_constant(BinaryOp::And, wide, index, width - 1);
        Memory { position: Some(self.kernel.convert(wide, Scalar::I32, position)), ..self.element(first, wide, block) }
    }

    /// An operation on two values of which either may be varying.
    pub(super) fn mixed(&mut self, op: BinaryOp, scalar: Scalar, a: Value, b: Value) -> Value {
        let varying = self.kernel.is_varying(a) || self.kernel.is_varying(b);
        let [a, b] = [a, b].map(|value| if varying { self.kernel.broadcast(scalar, value) } else { value });
        self.kernel.binary(op, scalar, a, b)
    }

    pub(super) fn with_constant(&mut self, op: BinaryOp, scalar: Scalar, a: Value, bits: u64) -> Value {
        let ty = if matches!(op, BinaryOp::Shl | BinaryOp::Shr) { scalar.uniform() } else { self.kernel.ty(a) };
        let b = self.kernel.constant(ty, bits);
        self.kernel.binary(op, scalar, a, b)
    }

    /// What a pointer leads to.
    fn pointee(&mut self, pointer: &'c Expr) -> Memory {
        match &pointer.kind {
            ExprKind::AddressOf(place) => self.memory(place),
            ExprKind::Binary(op, operands) => {
                let (first, count) = (self.pointee(&operands[0]), self.scalar(&operands[1]));
                self.stepped(first, *op, operands[1].ty.representation(), count)
            }
            _ => {
                let value = self.scalar(pointer);
                self.behind(value, pointer.ty)
            }
        }
    }

    /// What a pointer of type `ty` with this value leads to.
    pub(super) fn behind(&mut self, pointer: Value, ty: Ty) -> Memory {
        let Some(target) = self.types.sliced_target(ty) else {
            return Memory::at(pointer, self.types.target(ty).unwrap_or(Ty::VOID));
        };
        let address = self.with_constant(BinaryOp::Shr, Scalar::U64, pointer, POSITION_BITS);
        let position = self.with_constant(BinaryOp::And, Scalar::U64, pointer, (1 << POSITION_BITS) - 1);
        Memory { address, position: Some(self.kernel.convert(Scalar::U64, Scalar::I32, position)), ty: target }
    }

    /// The value of a pointer to some memory.
    pub(super) fn pointer_to(&mut self, memory: Memory) -> Value {
        if memory.ty.soa_width().is_none() || memory.ty.is_array() {
            return memory.address;
        }
        let block = self.with_constant(BinaryOp::Shl, Scalar::U64, memory.address, POSITION_BITS);
        let Some(position) = memory.position else { return block };
        let position = self.kernel.convert(Scalar::U32, Scalar::U64, position);
        self.mixed(BinaryOp::Or, Scalar::U64, block, position)
    }

    /// The element that is `count` after another for `Add`, or before it for `Sub`.
    pub(super) fn stepped(&mut self, first: Memory, op: BinaryOp, mut scalar: Scalar, mut count: Value) -> Memory {
        if op == BinaryOp::Sub {
            let wide = self.kernel.convert(scalar, Scalar::I64, count);
            (scalar, count) = (Scalar::I64, self.kernel.unary(crate::kernel::UnaryOp::Neg, Scalar::I64, wide));
        }
        let is_slice = first.ty.soa_width().is_some() && !first.ty.is_array();
        if is_slice { self.slice(first, scalar, count) } else { self.element(first, scalar, count) }
    }

    /// How many elements lie between two, as an `int64`.
    pub(super) fn distance(&mut self, to: Memory, from: Memory) -> Value {
        let bytes = self.mixed(BinaryOp::Sub, Scalar::I64, to.address, from.address);
        let size = self.types.size(to.ty);
        let (op, by) =
            if size.is_power_of_two() { (BinaryOp::Shr, size.ilog2().into()) } else { (BinaryOp::Div, size) };
        let blocks = self.with_constant(op, Scalar::I64, bytes, by);
        let Some((last, first)) = to.position.zip(from.position) else { return blocks };
        let slices = self.with_constant(BinaryOp::Mul, Scalar::I64, blocks, to.ty.soa_width().unwrap_or(1).into());
        let within = self.mixed(BinaryOp::Sub, Scalar::I32, last, first);
        let within = self.kernel.convert(Scalar::I32, Scalar::I64, within);
        self.mixed(BinaryOp::Add, Scalar::I64, slices, within)
    }

    fn scalar_address(&mut self, memory: Memory, part: Part) -> Value {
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
            Location::Memory(memory) => self.types.each_scalar(memory.ty, 0, &mut |part| {
                let address = self.scalar_address(memory, part);
                values.push(self.kernel.load(part.ty.representation(), part.ty.is_varying(), address));
            }),
        }
        values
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
            let (scalar, address) = (part.ty.representation(), self.scalar_address(memory, part));
            let mut value = *values.next().expect("there is a value for each scalar");
            if part.ty.is_varying() || self.kernel.is_varying(address) {
                value = self.kernel.broadcast(scalar, value);
            }
            self.kernel.store(scalar, part.ty.is_varying(), address, value, write);
        });
    }

    /// Evaluates an expression, and gives memory that holds its value for now.
    pub(super) fn in_memory(&mut self, expr: &'c Expr) -> Memory {
        match &expr.kind {
            ExprKind::Call(call) if expr.ty.is_aggregate() => self.call_into_memory(call),
            ExprKind::Read(place) if self.types.is_large(expr.ty) => self.memory(place),
            ExprKind::Assign(place, value) if self.types.is_large(expr.ty) => {
                let (source, target) = (self.in_memory(value), self.memory(place));
                self.transfer(target, Some(source), Write::Assign);
                source
            }
            _ => {
                let temporary = self.temporary(expr.ty);
                self.write(temporary, expr, Write::Initialize);
                temporary
            }
        }
    }

    /// Evaluates an expression of any size into memory that it does not read.
    pub(super) fn write(&mut self, target: Memory, expr: &'c Expr, write: Write) {
        match &expr.kind {
            ExprKind::List(parts) if expr.ty.is_aggregate() => {
                // The list for one member of an `soa` block is an array.
                let target = if target.ty.is_aggregate() { target } else { Memory { ty: expr.ty, ..target } };
                let count = self.types.part_count(target.ty);
                let is_hollow = self.types.scalar_count(target.ty) == 0;
                let clears_all = parts.len() < count && (self.types.is_large(target.ty) || is_hollow);
                if clears_all {
                    self.transfer(target, None, write);
                }
                for position in 0..if clears_all { parts.len() } else { count } {
                    let inner = self.part_of(target, self.types.part(target.ty, position));
                    match parts.get(position) {
                        Some(part) => self.write(inner, part, write),
                        None => self.transfer(inner, None, write),
                    }
                }
            }
            _ if !self.types.is_large(expr.ty) => {
                let values = self.values(expr);
                self.store(Location::Memory(target), &values, write);
            }
            ExprKind::Convert(inner) => self.write(target, inner, write),
            ExprKind::Sequence(operands) => {
                self.discard(&operands[0]);
                self.write(target, &operands[1], write);
            }
            ExprKind::Select(operands) => {
                let condition = self.scalar(&operands[0]);
                self.kernel.begin_if(condition);
                self.write(target, &operands[1], write);
                self.kernel.begin_else();
                self.write(target, &operands[2], Write::Assign);
                self.kernel.end_if();
            }
            _ => {
                let source = self.in_memory(expr);
                self.transfer(target, Some(source), write);
            }
        }
    }

    pub(super) fn zeros(&mut self, ty: Ty) -> Values {
        self.types
            .scalar_types(ty)
            .into_iter()
            .map(|ty| self.kernel.constant(self.types.register_type(ty), 0))
            .collect()
    }

    /// Copies a value of any size, or writes zero.
    pub(super) fn transfer(&mut self, target: Memory, source: Option<Memory>, write: Write) {
        let is_plain = |memory: Memory| self.is_contiguous(memory) && !self.types.has_varying_part(memory.ty);
        if !self.types.is_large(target.ty) {
            let values =
                source.map(|source| self.load(Location::Memory(source))).unwrap_or_else(|| self.zeros(target.ty));
            self.store(Location::Memory(target), &values, write);
        } else if is_plain(target) && source.is_none_or(is_plain) {
            let bytes = self.kernel.constant(I64, self.types.size(target.ty));
            let (name, from) =
                source.map_or_else(|| ("memset", self.kernel.constant(I32, 0)), |source| ("memmove", source.address));
            self.call_c(name, &[], &[target.address, from, bytes]);
        } else if target.ty.is_array() {
            self.transfer_elements(target, source, write);
        } else if !self.is_too_large() {
            for position in 0..self.types.part_count(target.ty) {
                self.transfer_member(target, source, position, write);
            }
        }
    }

    /// A member that is declared `soa` is copied one slice at a time.
    fn transfer_member(&mut self, target: Memory, source: Option<Memory>, position: usize, write: Write) {
        let is_in_slice = target.ty.soa_width().is_some();
        let mut member = |outer: Memory| self.part_of(outer, self.types.part(outer.ty, position));
        let (target, source) = (member(target), source.map(member));
        match target.ty.soa_width().filter(|_| !is_in_slice) {
            Some(width) => self.repeat(width.into(), |lowerer, index| {
                let slice = |blocks: Memory| Memory { position: Some(index), ..blocks };
                lowerer.transfer(slice(target), source.map(slice), write);
            }),
            None => self.transfer(target, source, write),
        }
    }

    fn transfer_elements(&mut self, target: Memory, source: Option<Memory>, write: Write) {
        self.repeat(self.types.part_count(target.ty) as u64, |lowerer, index| {
            let mut element = |array: Memory| {
                lowerer.element(Memory { ty: lowerer.types.part(array.ty, 0).ty, ..array }, Scalar::I32, index)
            };
            let (target, source) = (element(target), source.map(element));
            lowerer.transfer(target, source, write);
        });
    }

    /// Builds a loop whose body is given each uniform `int32` below `count`.
    fn repeat(&mut self, count: u64, body: impl FnOnce(&mut Self, Value)) {
        let [first, count] = [0, count].map(|bits| self.kernel.constant(I32, bits));
        let counter = self.kernel.variable_with(first);
        self.kernel.begin_loop(Unroll::ByCost);
        let index = self.kernel.get(counter);
        let more = self.kernel.compare(Comparison::Lt, Scalar::I32, index, count);
        self.kernel.loop_while(more);
        body(self, index);
        self.kernel.begin_step();
        let next = self.with_constant(BinaryOp::Add, Scalar::I32, index, 1);
        self.kernel.set(counter, next, Write::Assign);
        self.kernel.end_loop();
    }
}
