//! Values of any size, written into memory and copied from one place to another.
//!
//! A small aggregate goes by way of its scalars. A large one goes by `memmove` if no lane matters, and by a loop if one
//! does.

use super::Lowerer;
use super::places::{Location, Memory};
use crate::ir::types::{I32, I64};
use crate::ir::{Value, Values};
use crate::kernel::{BinaryOp, Comparison, Scalar, Unroll, Write};
use crate::lang::typed::{Expr, ExprKind};
use crate::lang::types::Ty;

impl<'c> Lowerer<'_, 'c, '_> {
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
