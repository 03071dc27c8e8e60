//! Values of any size, written into memory and copied from one place to another.
//!
//! | The value | Is copied |
//! | --- | --- |
//! | Uniform, with several scalars | In *chunks*: the widest loads and stores that its size allows, padding included |
//! | Uniform, and too large for that | By `memmove` |
//! | Any other small one | By way of its scalars |
//! | Any other large one | By a loop over its parts |
//!
//! Chunks do not keep a local in memory: `opt::split_copies` cuts them where its members are used.

use super::Lowerer;
use super::places::{Location, Memory};
use super::short_vectors::as_short_vector;
use crate::ir::types::{I32, I64};
use crate::ir::{Mem, Op, Value, Values, chunk_type};
use crate::kernel::{BinaryOp, Comparison, Scalar, Unroll, Write};
use crate::lang::typed::{Expr, ExprKind, Place};
use crate::lang::types::Ty;

/// With fewer scalars than this, chunks would save little.
const FEWEST_SCALARS_FOR_CHUNKS: u64 = 4;
/// All chunks are loaded before the first is stored, as the two places may overlap. So they should fit the registers.
const MOST_CHUNKS: u64 = 12;

impl<'c> Lowerer<'_, 'c, '_> {
    /// Evaluates an expression, and gives memory that holds its value for now.
    pub(super) fn in_memory(&mut self, expr: &'c Expr) -> Memory {
        match &expr.kind {
            ExprKind::Call(call) if expr.ty.is_aggregate() => self.call_into_memory(call),
            ExprKind::Read(place) if self.types.is_large(expr.ty) || self.has_chunks(expr) => self.memory(place),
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

    /// Evaluates an expression into memory that is laid out as its type says: neither scattered nor a slice.
    pub(super) fn in_contiguous_memory(&mut self, expr: &'c Expr) -> Memory {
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

    /// Whether some memory holds one uniform value, whose bytes lie together.
    pub(super) fn is_plain(&self, memory: Memory) -> bool {
        self.is_contiguous(memory) && memory.ty.soa_width().is_none() && !self.types.has_varying_part(memory.ty)
    }

    fn suits_chunks(&self, ty: Ty) -> bool {
        let is_uniform = ty.soa_width().is_none() && !self.types.has_varying_part(ty);
        let most_bytes = MOST_CHUNKS * u64::from(self.cx.options.vector_bytes);
        is_uniform
            && (ty.is_struct() || ty.is_array())
            && self.types.scalar_count(ty) >= FEWEST_SCALARS_FOR_CHUNKS
            && self.types.size(ty) <= most_bytes
    }

    /// Whether an expression's value is in plain memory anyway, from where it can be copied in chunks.
    fn has_chunks(&self, expr: &Expr) -> bool {
        let is_in_memory = match &expr.kind {
            ExprKind::Read(place) => !place.sliced,
            ExprKind::Call(_) => true,
            _ => false,
        };
        is_in_memory && self.suits_chunks(expr.ty)
    }

    pub(super) fn is_copied_in_chunks(&self, target: &Place, value: &Expr) -> bool {
        !target.sliced && self.has_chunks(value)
    }

    /// Like any assignment, this reads all of the value before it finds the place.
    pub(super) fn assign_in_chunks(&mut self, place: &'c Place, value: &'c Expr) {
        let source = self.at_span(value.span, |lowerer| lowerer.in_memory(value));
        let chunks = self.load_chunks(source);
        let target = self.memory(place);
        self.store_chunks(target, &chunks);
    }

    fn load_chunks(&mut self, source: Memory) -> Values {
        let size = self.types.size(source.ty) as u32;
        let mut chunks = Values::new();
        let mut offset = 0;
        while offset < size {
            let ty = chunk_type((size - offset).min(self.cx.options.vector_bytes));
            let address = self.kernel.offset(source.address, offset.into());
            chunks.push(self.kernel.op(Op::Load(Mem::default()), ty, &[address]));
            offset += ty.bytes();
        }
        chunks
    }

    fn store_chunks(&mut self, target: Memory, chunks: &[Value]) {
        let mut offset = 0;
        for &chunk in chunks {
            let address = self.kernel.offset(target.address, offset);
            self.kernel.effect(Op::Store(Mem::default()), &[chunk, address]);
            offset += u64::from(self.kernel.ty(chunk).bytes());
        }
    }

    /// Evaluates an expression of any size into memory that it does not read.
    pub(super) fn write(&mut self, target: Memory, expr: &'c Expr, write: Write) {
        match &expr.kind {
            _ if let Some(vector) = as_short_vector(expr.ty) => {
                let value = self.short_vector(expr);
                self.store_short_vector(vector, target, value, write);
            }
            ExprKind::List(parts) if expr.ty.is_aggregate() => {
                // The list for one member of an `soa` block is an array.
                let target = if target.ty.is_aggregate() { target } else { Memory { ty: expr.ty, ..target } };
                self.write_list(target, parts, write);
            }
            _ if self.has_chunks(expr) => {
                let source = self.at_span(expr.span, |lowerer| lowerer.in_memory(expr));
                self.transfer(target, Some(source), write);
            }
            _ if !self.types.is_large(expr.ty) => {
                let values = self.values(expr);
                self.store(Location::Memory(target), &values, write);
            }
            ExprKind::Convert(inner) => self.write(target, inner, write),
            ExprKind::Sequence(operands) => {
                let [first, last] = &**operands;
                self.discard(first);
                self.write(target, last, write);
            }
            ExprKind::Select(operands) => {
                let [condition, then, otherwise] = &**operands;
                let holds = self.scalar(condition);
                self.kernel.begin_if(holds);
                self.write(target, then, write);
                self.kernel.begin_else();
                self.write(target, otherwise, Write::Assign);
                self.kernel.end_if();
            }
            _ => {
                let source = self.in_memory(expr);
                self.transfer(target, Some(source), write);
            }
        }
    }

    /// Writes the first parts of an aggregate, and zero for the others.
    fn write_list(&mut self, target: Memory, parts: &'c [Expr], write: Write) {
        let mut count = self.types.part_count(target.ty);
        // An aggregate with no scalars may still have very many parts.
        let has_many_parts = self.types.is_large(target.ty) || self.types.scalar_count(target.ty) == 0;
        if parts.len() < count && has_many_parts {
            self.transfer(target, None, write);
            count = parts.len();
        }
        for position in 0..count {
            let inner = self.part_of(target, self.types.part(target.ty, position));
            match parts.get(position) {
                Some(part) => self.write(inner, part, write),
                None => self.transfer(inner, None, write),
            }
        }
    }

    pub(super) fn zeros(&mut self, ty: Ty) -> Values {
        let types = self.types.scalar_types(ty);
        types.into_iter().map(|ty| self.kernel.constant(self.types.register_type(ty), 0)).collect()
    }

    /// Copies a value of any size, or writes zero if there is no source.
    pub(super) fn transfer(&mut self, target: Memory, source: Option<Memory>, write: Write) {
        let both_are_plain = self.is_plain(target) && source.is_none_or(|source| self.is_plain(source));
        if let Some(source) = source
            && both_are_plain
            && self.suits_chunks(target.ty)
        {
            let chunks = self.load_chunks(source);
            self.store_chunks(target, &chunks);
        } else if !self.types.is_large(target.ty) {
            let values = match source {
                Some(source) => self.load(Location::Memory(source)),
                None => self.zeros(target.ty),
            };
            self.store(Location::Memory(target), &values, write);
        } else if both_are_plain {
            let bytes = self.kernel.constant(I64, self.types.size(target.ty));
            let (name, from) = match source {
                Some(source) => ("memmove", source.address),
                None => ("memset", self.kernel.constant(I32, 0)),
            };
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
        match target.ty.soa_width() {
            Some(width) if !is_in_slice => self.repeat(width.into(), |lowerer, index| {
                let slice = |blocks: Memory| Memory { position: Some(index), ..blocks };
                lowerer.transfer(slice(target), source.map(slice), write);
            }),
            _ => self.transfer(target, source, write),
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
