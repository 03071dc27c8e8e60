//! Expressions. The value of one is a list with a uniform or varying scalar for each part of its type.

use super::Lowerer;
use super::places::Memory;
use super::short_vectors::{as_short_vector, is_elementwise};
use crate::ir::{Value, Values};
use crate::kernel::{BinaryOp, Scalar, UnaryOp, Write};
use crate::lang::syntax::{Logical, Yield};
use crate::lang::typed::{Constant, Expr, ExprKind, Place, PlaceKind};
use crate::lang::types::Ty;
use smallvec::{SmallVec, smallvec};

/// How many operations are worth doing in vain to save a branch, on a uniform condition and on a varying one.
const UNIFORM_SPECULATION: u32 = 6;
const VARYING_SPECULATION: u32 = 24;

/// Whether an expression has no effect, cannot trap, and has no more operations than `budget` has left.
fn can_speculate(expr: &Expr, budget: &mut u32) -> bool {
    let Some(left) = budget.checked_sub(1) else { return false };
    *budget = left;
    let mut all = |operands: &[Expr]| operands.iter().all(|operand| can_speculate(operand, budget));
    match &expr.kind {
        ExprKind::Constant(_) | ExprKind::Mask => true,
        ExprKind::Read(place) => is_always_readable(place),
        ExprKind::Convert(operand) | ExprKind::Unary(_, operand) | ExprKind::Swizzle(operand, _) => {
            all(std::slice::from_ref(operand))
        }
        ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _) if !expr.ty.representation().is_float() => false,
        ExprKind::Binary(_, operands) | ExprKind::Compare(_, operands) | ExprKind::Logical(_, operands) => {
            all(&operands[..])
        }
        ExprKind::Select(operands) => all(&operands[..]),
        _ => false,
    }
}

fn is_always_readable(place: &Place) -> bool {
    match &place.kind {
        PlaceKind::Local(_) | PlaceKind::Global(_) => true,
        PlaceKind::Member(outer, _) => is_always_readable(outer),
        PlaceKind::Element(outer, Expr { kind: ExprKind::Constant(Constant::Bits(index)), .. }) => {
            outer.ty.vector_length().is_some_and(|length| *index < length.into()) && is_always_readable(outer)
        }
        _ => false,
    }
}

/// Whether some arms are so cheap and so safe that they are best evaluated whatever the condition is.
pub(super) fn needs_no_branch(condition: &Expr, arms: &[&Expr]) -> bool {
    let mut budget = if condition.ty.is_varying() { VARYING_SPECULATION } else { UNIFORM_SPECULATION };
    arms.iter().all(|arm| can_speculate(arm, &mut budget))
}

impl<'c> Lowerer<'_, 'c, '_> {
    /// Evaluates an expression of any type for its effects.
    pub(super) fn discard(&mut self, expr: &'c Expr) {
        if self.types.is_large(expr.ty) {
            self.in_memory(expr);
        } else if as_short_vector(expr.ty).is_some() {
            self.short_vector(expr);
        } else if let ExprKind::Assign(place, value) = &expr.kind
            && self.is_copied_in_chunks(place, value)
        {
            self.at_span(expr.span, |lowerer| lowerer.assign_in_chunks(place, value));
        } else {
            self.values(expr);
        }
    }

    /// The value of an expression that is not an aggregate.
    pub(super) fn scalar(&mut self, expr: &'c Expr) -> Value {
        self.values(expr)[0]
    }

    /// The value of an expression that is not large.
    pub(super) fn values(&mut self, expr: &'c Expr) -> Values {
        if self.is_too_large() {
            return self.zeros(expr.ty);
        }
        if let Some(vector) = as_short_vector(expr.ty)
            && is_elementwise(expr)
        {
            let value = self.short_vector(expr);
            return self.elements_of(vector, value);
        }
        self.at_span(expr.span, |lowerer| lowerer.evaluate(expr))
    }

    fn evaluate(&mut self, expr: &'c Expr) -> Values {
        let ty = expr.ty;
        match &expr.kind {
            ExprKind::Nothing => self.zeros(ty),
            ExprKind::Constant(constant) => {
                smallvec![self.constant(constant, ty); self.types.scalar_count(ty) as usize]
            }
            ExprKind::Mask => smallvec![self.kernel.mask()],
            ExprKind::Read(place) => self.read(place, ty),
            ExprKind::AddressOf(place) => self.address_of(place, ty),
            ExprKind::Convert(operand) => self.convert(operand, ty),
            ExprKind::Unary(op, operand) => {
                let operands = self.values(operand);
                operands.into_iter().map(|value| self.kernel.unary(*op, ty.representation(), value)).collect()
            }
            ExprKind::Binary(op, operands) => {
                let [left, right] = &**operands;
                let (a, b) = (self.values(left), self.values(right));
                self.binary(*op, (left.ty, &a), (right.ty, &b))
            }
            ExprKind::Distance(pointers) => self.pointer_distance(pointers, ty),
            ExprKind::Compare(comparison, operands) => {
                let [left, right] = &**operands;
                let (a, b) = (self.values(left), self.values(right));
                let scalar = left.ty.representation();
                a.into_iter().zip(b).map(|(a, b)| self.kernel.compare(*comparison, scalar, a, b)).collect()
            }
            ExprKind::Logical(op, operands) => smallvec![self.logical(*op, operands)],
            ExprKind::Select(operands) => self.select(operands, ty),
            ExprKind::Sequence(operands) => {
                let [first, last] = &**operands;
                self.discard(first);
                self.values(last)
            }
            ExprKind::Assign(place, value) => self.assign(place, value),
            ExprKind::Update { place, op, operand, gives } => self.update(place, *op, operand, *gives, ty),
            ExprKind::Swizzle(vector, chosen) => {
                let elements = self.values(vector);
                chosen.iter().map(|&position| elements[usize::from(position)]).collect()
            }
            ExprKind::List(parts) => self.list(parts, ty),
            ExprKind::Call(call) => self.call(call),
            ExprKind::Builtin(op, args) => self.builtin(*op, args, ty),
            ExprKind::CallC(name, args) => self.builtin_c_call(*name, args, ty),
            ExprKind::New { count, initializer } => {
                smallvec![self.allocation(ty, count.as_deref(), initializer.as_deref())]
            }
            ExprKind::Delete(pointer) => {
                self.deletion(pointer);
                Values::new()
            }
            ExprKind::Assert(condition, message) => {
                self.assertion(condition, message);
                Values::new()
            }
            ExprKind::Assume(condition) => {
                self.assumption(condition);
                Values::new()
            }
            ExprKind::Launch(call, counts) => {
                self.launch(call, counts);
                Values::new()
            }
            ExprKind::Sync => {
                self.sync();
                Values::new()
            }
        }
    }

    /// Each side of an `&&` is a promise of its own.
    fn assumption(&mut self, condition: &'c Expr) {
        if let ExprKind::Logical(Logical::And, sides) = &condition.kind {
            for side in sides.iter() {
                self.assumption(side);
            }
        } else {
            let holds = self.scalar(condition);
            self.kernel.assume(holds);
        }
    }

    /// One scalar of a constant.
    fn constant(&mut self, constant: &Constant, ty: Ty) -> Value {
        let register = self.types.register_type(ty);
        let (symbol, offset) = match *constant {
            Constant::Bits(bits) => return self.kernel.constant(register, bits),
            Constant::Lanes(ref lanes) => return self.kernel.constant_lanes(register, lanes),
            Constant::Global(id, offset) => (self.cx.global_symbol(id), offset),
            Constant::Function(id) => (self.cx.pointer_symbol(id), 0),
        };
        let start = self.kernel.symbol_address(symbol);
        let address = self.kernel.offset(start, offset as u64);
        self.broadcast_as(address, ty)
    }

    /// A scalar, made varying if its type is.
    fn broadcast_as(&mut self, value: Value, ty: Ty) -> Value {
        if ty.is_varying() { self.kernel.broadcast(ty.representation(), value) } else { value }
    }

    fn read(&mut self, place: &'c Place, ty: Ty) -> Values {
        let location = self.location(place);
        let values = self.load(location);
        if !place.scattered || !ty.is_struct() {
            return values;
        }
        // Each lane has read its own value of a uniform member, and only one of those can be kept.
        let member = |(value, ty): (Value, Ty)| if ty.is_varying() { value } else { self.kernel.first_active(value) };
        values.into_iter().zip(self.types.scalar_types(ty)).map(member).collect()
    }

    fn address_of(&mut self, place: &'c Place, ty: Ty) -> Values {
        let memory = self.memory(place);
        smallvec![if ty.is_reference() { memory.address } else { self.pointer_to(memory) }]
    }

    fn convert(&mut self, operand: &'c Expr, to: Ty) -> Values {
        if to.is_void() {
            self.discard(operand);
            return Values::new();
        }
        let (from, mut values) = (operand.ty, self.values(operand));
        if to.is_struct() {
            for (value, ty) in values.iter_mut().zip(self.types.scalar_types(to)) {
                *value = self.broadcast_as(*value, ty);
            }
            return values;
        }
        let [from_slice, to_slice] = [from, to].map(|ty| self.types.sliced_target(ty));
        for value in &mut values {
            if to_slice.is_none() {
                *value = self.plain_address(*value, from);
            }
            *value = self.kernel.convert(from.representation(), to.representation(), *value);
            if let (None, Some(target)) = (from_slice, to_slice) {
                *value = self.pointer_to(Memory::at(*value, target));
            }
            *value = self.broadcast_as(*value, to);
        }
        // A scalar fills a short vector.
        values.resize(self.types.scalar_count(to) as usize, values[0]);
        values
    }

    fn binary(&mut self, op: BinaryOp, (ty, a): (Ty, &[Value]), (b_type, b): (Ty, &[Value])) -> Values {
        if ty.is_pointer() {
            let first = self.memory_at_pointer(a[0], ty);
            let moved = self.step_over(first, op, b_type.representation(), b[0]);
            return smallvec![self.pointer_to(moved)];
        }
        a.iter().zip(b).map(|(&a, &b)| self.arithmetic(op, ty.representation(), a, b)).collect()
    }

    /// Arithmetic on `bool`s, which only a compound assignment asks for, is done on integers.
    pub(super) fn arithmetic(&mut self, op: BinaryOp, scalar: Scalar, a: Value, b: Value) -> Value {
        let computed = if scalar == Scalar::Bool && !op.is_bitwise() { Scalar::I32 } else { scalar };
        let [a, b] = [a, b].map(|value| self.kernel.convert(scalar, computed, value));
        let result = self.kernel.binary(op, computed, a, b);
        self.kernel.convert(computed, scalar, result)
    }

    /// An operation on two values of which either may be varying.
    pub(super) fn binary_with_broadcast(&mut self, op: BinaryOp, scalar: Scalar, a: Value, b: Value) -> Value {
        let varying = self.kernel.is_varying(a) || self.kernel.is_varying(b);
        let [a, b] = [a, b].map(|value| if varying { self.kernel.broadcast(scalar, value) } else { value });
        self.kernel.binary(op, scalar, a, b)
    }

    pub(super) fn with_constant(&mut self, op: BinaryOp, scalar: Scalar, a: Value, bits: u64) -> Value {
        let ty = if op.is_shift() { scalar.uniform() } else { self.kernel.ty(a) };
        let b = self.kernel.constant(ty, bits);
        self.kernel.binary(op, scalar, a, b)
    }

    fn pointer_distance(&mut self, pointers: &'c [Expr; 2], ty: Ty) -> Values {
        let [to, from] = pointers.each_ref().map(|pointer| {
            let value = self.scalar(pointer);
            self.memory_at_pointer(value, pointer.ty)
        });
        let distance = self.distance(to, from);
        smallvec![self.kernel.convert(Scalar::I64, ty.representation(), distance)]
    }

    fn logical(&mut self, op: Logical, [left, right]: &'c [Expr; 2]) -> Value {
        let first = self.scalar(left);
        let widened = self.broadcast_as(first, right.ty);
        if needs_no_branch(left, &[right]) {
            let second = self.scalar(right);
            return self.kernel.binary(op.bitwise(), Scalar::Bool, widened, second);
        }
        let undecided = if op == Logical::And { first } else { self.kernel.unary(UnaryOp::Not, Scalar::Bool, first) };
        // After a uniform left side, the variable is the result. After a varying one, it is on in the lanes where
        // the right side was needed, and held.
        let holds_if_decided = !left.ty.is_varying() && op == Logical::Or;
        let held = self.kernel.constant(self.kernel.ty(widened), holds_if_decided.into());
        let result = self.kernel.variable_with(held);
        self.kernel.begin_if(undecided);
        let mut second = self.scalar(right);
        if left.ty.is_varying() {
            // With no lane on, this is then what the variable holds already, so the test of the lanes can be dropped.
            second = self.kernel.binary(BinaryOp::And, Scalar::Bool, self.kernel.mask(), second);
        }
        self.kernel.set(result, second, Write::Initialize);
        self.kernel.end_if();
        let second = self.kernel.get(result);
        let lacks_first = left.ty.is_varying() && op == Logical::Or;
        if lacks_first { self.kernel.binary(BinaryOp::Or, Scalar::Bool, first, second) } else { second }
    }

    fn select(&mut self, operands: &'c [Expr; 3], ty: Ty) -> Values {
        let [condition, then, otherwise] = operands;
        if let ExprKind::Constant(Constant::Bits(holds)) = condition.kind {
            return self.values(if holds != 0 { then } else { otherwise });
        }
        let conditions = self.values(condition);
        if condition.ty.is_aggregate() || !ty.is_struct() && needs_no_branch(condition, &[then, otherwise]) {
            let (a, b) = (self.values(then), self.values(otherwise));
            let mut chosen = Values::new();
            for (position, (a, b)) in a.into_iter().zip(b).enumerate() {
                let holds = if condition.ty.is_aggregate() { conditions[position] } else { conditions[0] };
                chosen.push(self.kernel.select(holds, a, b));
            }
            return chosen;
        }
        let types = self.types.scalar_types(ty);
        let results: SmallVec<[_; 4]> =
            types.iter().map(|&ty| self.kernel.variable(self.types.register_type(ty))).collect();
        let arm = |lowerer: &mut Self, arm, write| {
            for (&result, value) in results.iter().zip(lowerer.values(arm)) {
                lowerer.kernel.set(result, value, write);
            }
        };
        self.kernel.begin_if(conditions[0]);
        arm(self, then, Write::Initialize);
        self.kernel.begin_else();
        arm(self, otherwise, if condition.ty.is_varying() { Write::Assign } else { Write::Initialize });
        self.kernel.end_if();
        results.into_iter().map(|result| self.kernel.get(result)).collect()
    }

    fn assign(&mut self, place: &'c Place, value: &'c Expr) -> Values {
        let values = self.values(value);
        let location = self.location(place);
        self.store(location, &values, Write::Assign);
        values
    }

    fn update(&mut self, place: &'c Place, op: BinaryOp, operand: &'c Expr, gives: Yield, ty: Ty) -> Values {
        let right = self.values(operand);
        let location = self.location(place);
        let old = self.load(location);
        let new = self.binary(op, (ty, &old), (operand.ty, &right));
        self.store(location, &new, Write::Assign);
        if gives == Yield::Old { old } else { new }
    }

    fn list(&mut self, parts: &'c [Expr], ty: Ty) -> Values {
        let mut values: Values = parts.iter().flat_map(|part| self.values(part)).collect();
        if !ty.is_aggregate() {
            return smallvec![self.kernel.assemble(ty.representation(), &values)];
        }
        let zeros = self.zeros(ty);
        values.extend_from_slice(&zeros[values.len()..]);
        values
    }
}
