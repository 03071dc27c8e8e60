//! Expressions whose type is a uniform short vector. Each is evaluated as one vector of the IR.

use super::Lowerer;
use super::expressions::needs_no_branch;
use super::places::{Location, Memory};
use crate::ir::{Value, Values};
use crate::kernel::{BinaryOp, ShortVector, Write};
use crate::lang::syntax::Yield;
use crate::lang::typed::{Constant, Expr, ExprKind, Place};
use crate::lang::types::{Shape, Ty, Variability};

/// A longer short vector is a list of scalars, as a varying one is.
const LONGEST: u32 = 32;

/// A type as one vector of the IR, if it can be one.
pub(super) fn as_short_vector(ty: Ty) -> Option<ShortVector> {
    match (ty.shape, ty.variability) {
        (Shape::Vector(element, length @ 2..=LONGEST), Variability::Uniform) => Some(ShortVector { element, length }),
        _ => None,
    }
}

/// Whether an expression does something to all elements at once. The elements of any other are best found one by one.
pub(super) fn is_elementwise(expr: &Expr) -> bool {
    use ExprKind::{Assign, Binary, Compare, Convert, Select, Unary, Update};
    matches!(expr.kind, Convert(_) | Unary(..) | Binary(..) | Compare(..) | Select(_) | Assign(..) | Update { .. })
}

impl<'c> Lowerer<'_, 'c, '_> {
    /// The value of an expression whose type is [a short vector](as_short_vector).
    pub(super) fn short_vector(&mut self, expr: &'c Expr) -> Value {
        let vector = as_short_vector(expr.ty).expect("the expression is a uniform short vector");
        if self.is_too_large() {
            return self.kernel.undefined(vector.register_type());
        }
        self.at_span(expr.span, |lowerer| lowerer.evaluate_short_vector(expr, vector))
    }

    pub(super) fn elements_of(&mut self, vector: ShortVector, value: Value) -> Values {
        (0..vector.length).map(|position| self.kernel.lane(value, position)).collect()
    }

    fn evaluate_short_vector(&mut self, expr: &'c Expr, vector: ShortVector) -> Value {
        match &expr.kind {
            &ExprKind::Constant(Constant::Bits(bits)) => self.kernel.constant(vector.register_type(), bits),
            ExprKind::Read(place) => {
                let memory = self.memory(place);
                self.load_short_vector(vector, memory)
            }
            ExprKind::Call(call) => {
                let memory = self.call_into_memory(call);
                self.load_short_vector(vector, memory)
            }
            ExprKind::Convert(operand) if operand.ty.is_aggregate() => {
                let value = self.short_vector(operand);
                self.kernel.convert(operand.ty.representation(), vector.element, value)
            }
            ExprKind::Convert(operand) => {
                let value = self.scalar(operand);
                let element = self.kernel.convert(operand.ty.representation(), vector.element, value);
                self.kernel.fill_short_vector(vector, element)
            }
            ExprKind::Unary(op, operand) => {
                let value = self.short_vector(operand);
                self.kernel.unary(*op, vector.element, value)
            }
            ExprKind::Binary(op, operands) => {
                let [a, b] = operands.each_ref().map(|operand| self.short_vector(operand));
                self.combine_short_vectors(*op, vector, a, b)
            }
            ExprKind::Compare(comparison, operands) => {
                let [left, right] = &**operands;
                let (a, b) = (self.short_vector(left), self.short_vector(right));
                self.kernel.compare(*comparison, left.ty.representation(), a, b)
            }
            ExprKind::Select(operands) => self.select_short_vector(operands, vector),
            ExprKind::Swizzle(source, positions) if as_short_vector(source.ty).is_some() => {
                let source = self.short_vector(source);
                self.kernel.swizzle(vector, source, positions)
            }
            ExprKind::Assign(place, value) => {
                let value = self.short_vector(value);
                let target = self.memory(place);
                self.store_short_vector(vector, target, value, Write::Assign);
                value
            }
            ExprKind::Update { place, op, operand, gives } => {
                self.update_short_vector(place, *op, operand, *gives, vector)
            }
            _ => {
                let elements = self.values(expr);
                self.kernel.short_vector_of(vector, &elements)
            }
        }
    }

    fn combine_short_vectors(&mut self, op: BinaryOp, vector: ShortVector, a: Value, mut b: Value) -> Value {
        if op.is_shift() && vector.element.is_integer() {
            // A uniform count is taken modulo the bits of an element, where a vector of counts would not be.
            let highest_count = u64::from(8 * vector.element.bytes() - 1);
            b = self.with_constant(BinaryOp::And, vector.element, b, highest_count);
        }
        if self.kernel.checks_divisions() && matches!(op, BinaryOp::Div | BinaryOp::Rem) && !vector.element.is_float() {
            // The check of a vector would take its lanes for the gang's, and would see the padding.
            let mut elements = Values::new();
            for position in 0..vector.length {
                let [a, b] = [a, b].map(|operand| self.kernel.lane(operand, position));
                elements.push(self.arithmetic(op, vector.element, a, b));
            }
            return self.kernel.short_vector_of(vector, &elements);
        }
        self.arithmetic(op, vector.element, a, b)
    }

    fn update_short_vector(
        &mut self,
        place: &'c Place,
        op: BinaryOp,
        operand: &'c Expr,
        gives: Yield,
        vector: ShortVector,
    ) -> Value {
        let right = self.short_vector(operand);
        let memory = self.memory(place);
        let old = self.load_short_vector(vector, memory);
        let new = self.combine_short_vectors(op, vector, old, right);
        self.store_short_vector(vector, memory, new, Write::Assign);
        if gives == Yield::Old { old } else { new }
    }

    fn select_short_vector(&mut self, [condition, then, otherwise]: &'c [Expr; 3], vector: ShortVector) -> Value {
        let chooses_elements = condition.ty.is_aggregate();
        let holds = if chooses_elements { self.short_vector(condition) } else { self.scalar(condition) };
        if chooses_elements || needs_no_branch(condition, &[then, otherwise]) {
            let (a, b) = (self.short_vector(then), self.short_vector(otherwise));
            return self.kernel.select(holds, a, b);
        }
        let result = self.temporary(then.ty);
        self.kernel.begin_if(holds);
        self.write(result, then, Write::Initialize);
        self.kernel.begin_else();
        self.write(result, otherwise, Write::Initialize);
        self.kernel.end_if();
        self.load_short_vector(vector, result)
    }

    /// In a slice of an `soa` block, the elements lie apart.
    pub(super) fn load_short_vector(&mut self, vector: ShortVector, memory: Memory) -> Value {
        if self.is_plain(memory) {
            return self.kernel.load_short_vector(vector, memory.address);
        }
        let elements = self.load(Location::Memory(memory));
        self.kernel.short_vector_of(vector, &elements)
    }

    /// The memory may also be varying, or at an address for each lane.
    pub(super) fn store_short_vector(&mut self, vector: ShortVector, memory: Memory, value: Value, write: Write) {
        if self.is_plain(memory) {
            return self.kernel.store_short_vector(vector, memory.address, value);
        }
        let elements = self.elements_of(vector, value);
        self.store(Location::Memory(memory), &elements, write);
    }
}
