//! Statements. Each opens and closes a construct of the builder, which alone knows what that does to the mask.

use super::Lowerer;
use super::places::Location;
use crate::ir::{Block, Value, Values};
use crate::kernel::{Exit, Range, Scalar, Spread, Unroll, Write};
use crate::lang::typed::{Bound, Callee, Dimension, Expr, ExprKind, LabelId, LocalId, Loop, Stmt, StmtKind};
use crate::source::Span;
use smallvec::SmallVec;

impl<'c> Lowerer<'_, 'c, '_> {
    pub(super) fn statements(&mut self, statements: &'c [Stmt]) {
        let enclosing = self.progress.statement;
        for statement in statements {
            if self.is_too_large() {
                return;
            }
            self.locate(statement.span);
            self.begin_statement(statement);
            self.statement(statement);
        }
        self.progress.statement = enclosing;
        self.end_statement();
    }

    fn statement(&mut self, statement: &'c Stmt) {
        match &statement.kind {
            StmtKind::Expr(expr) => self.discard(expr),
            StmtKind::Declare(id, initializer) => self.declare(*id, initializer.as_ref()),
            StmtKind::If { condition, then, otherwise, is_coherent } => {
                self.conditional(condition, then, otherwise, *is_coherent)
            }
            StmtKind::Loop(looping) => self.iteration(looping),
            StmtKind::Foreach { dimensions, spread, unroll, body } => self.foreach(dimensions, *spread, *unroll, body),
            StmtKind::ForeachActive { lane, body } => {
                let (serial, number) = self.kernel.begin_each_lane();
                let number = self.kernel.convert(Scalar::I32, Scalar::I64, number);
                self.define_local(*lane, number);
                self.statements(body);
                self.end_round();
                self.kernel.step_serial(serial);
            }
            StmtKind::ForeachUnique { value, values, body } => {
                let values = self.scalar(values);
                let (serial, each) = self.kernel.begin_each_value(values);
                self.define_local(*value, each);
                self.statements(body);
                self.end_round();
                self.kernel.step_serial(serial);
            }
            StmtKind::Switch { selector, cases, body } => {
                let selector = self.scalar(selector);
                self.kernel.begin_switch(selector, &cases.values, cases.default);
                self.statements(body);
                self.kernel.end_switch();
            }
            StmtKind::Case => self.kernel.begin_case(),
            StmtKind::Unmasked(body) => {
                self.kernel.begin_unmasked();
                self.statements(body);
                self.kernel.end_unmasked();
            }
            StmtKind::Label(id) => self.place_label(*id),
            StmtKind::Goto(id) => {
                let label = self.label(*id);
                self.kernel.goto(label);
            }
            StmtKind::Leave(exit) => self.kernel.leave(*exit),
            StmtKind::Return(value) => self.return_statement(value.as_ref()),
            StmtKind::Print { format, args } => self.print(format, args),
        }
    }

    fn return_statement(&mut self, value: Option<&'c Expr>) {
        if let Some(value) = value
            && let Some(lanes) = self.kernel.returning_lanes()
        {
            self.result_for_lanes(value, lanes);
        } else {
            let values = self.result(value, self.kernel.result_write());
            self.kernel.set_results(&values);
        }
        self.kernel.leave(Exit::Return);
    }

    /// Evaluates what a `return` gives in all lanes that are on, but makes it the result of only some.
    fn result_for_lanes(&mut self, value: &'c Expr, lanes: Value) {
        if let Some(result) = self.activation.result {
            let held = self.in_memory(value);
            self.kernel.begin_if(lanes);
            self.transfer(result, Some(held), Write::Assign);
        } else {
            let values = self.values(value);
            self.kernel.begin_if(lanes);
            self.kernel.set_results(&values);
        }
        self.kernel.end_if();
    }

    /// Evaluates what a `return` gives. An aggregate is written to its place, and has no values.
    pub(super) fn result(&mut self, value: Option<&'c Expr>, write: Write) -> Values {
        match (value, self.activation.result) {
            (Some(value), Some(result)) => self.write(result, value, write),
            (Some(value), None) => return self.values(value),
            (None, _) => {}
        }
        Values::new()
    }

    fn declare(&mut self, id: LocalId, initializer: Option<&'c Expr>) {
        match initializer {
            Some(value) if !value.ty.is_aggregate() => {
                let value = self.scalar(value);
                self.define_local(id, value);
            }
            _ => {
                let location = self.allocate_local(id);
                match (location, initializer) {
                    (Location::Memory(memory), Some(value)) => self.write(memory, value, Write::Initialize),
                    (Location::Memory(memory), None) => self.forget_contents(memory),
                    (Location::Fixed(_) | Location::Register(_), _) => {}
                }
                if initializer.is_none() {
                    self.reserve_in_frame(location);
                }
                self.show(id);
            }
        }
    }

    fn conditional(&mut self, condition: &'c Expr, then: &'c [Stmt], otherwise: &'c [Stmt], is_coherent: bool) {
        let holds = self.scalar(condition);
        if let [Stmt { kind: StmtKind::Leave(exit), .. }] = then
            && !self.keeps_variables()
        {
            self.kernel.leave_if(*exit, holds);
            return self.statements(otherwise);
        }
        let was_cold = self.kernel.set_cold(self.is_rare(condition));
        let expects_coherence = is_coherent && condition.ty.is_varying();
        self.kernel.begin_if(holds);
        self.masked_body(then, expects_coherence);
        self.kernel.restore_cold(was_cold);
        if !otherwise.is_empty() {
            self.kernel.begin_else();
            self.masked_body(otherwise, expects_coherence);
        }
        self.kernel.end_if();
    }

    /// An arm of an `if`, or the body of a loop.
    fn masked_body(&mut self, statements: &'c [Stmt], expects_coherence: bool) {
        if expects_coherence {
            self.kernel.expect_coherence();
        }
        self.statements(statements);
    }

    /// The library marks its slow paths by testing `__rarely(condition)`.
    fn is_rare(&self, condition: &Expr) -> bool {
        let ExprKind::Call(call) = &condition.kind else { return false };
        let Callee::Direct(id) = call.callee else { return false };
        self.in_library && &self.cx.names[self.cx.program.functions[id].name] == "__rarely"
    }

    fn iteration(&mut self, looping: &'c Loop) {
        let test = |lowerer: &mut Self| {
            if let Some(condition) = &looping.condition {
                lowerer.begin_part(condition.span);
                let holds = lowerer.scalar(condition);
                lowerer.kernel.loop_while(holds);
            }
        };
        self.kernel.begin_loop(looping.unroll);
        if !looping.tests_last {
            test(self);
        }
        let is_varying = looping.condition.as_ref().is_some_and(|condition| condition.ty.is_varying());
        self.masked_body(&looping.body, looping.is_coherent && is_varying);
        self.kernel.begin_step();
        if let Some(step) = &looping.step {
            self.begin_part(step.span);
            self.discard(step);
        }
        if looping.tests_last {
            test(self);
        }
        self.end_statement();
        self.kernel.end_loop();
    }

    fn foreach(&mut self, dimensions: &'c [Dimension], spread: Spread, unroll: Unroll, body: &'c [Stmt]) {
        let loc = self.kernel.loc();
        let mut ranges: SmallVec<[Range; 3]> = SmallVec::new();
        for &Dimension { scalar, ref start, ref end, .. } in dimensions {
            ranges.push(Range { start: self.bound(start, scalar), end: self.bound(end, scalar), scalar });
        }
        let observer = self.cx.symbols.observers.find(self.cx.program, self.cx.names, body);
        let (foreach, indices) = self.kernel.begin_foreach(&ranges, spread, unroll, observer.map(Span::loc));
        for (dimension, index) in dimensions.iter().zip(indices) {
            self.define_local(dimension.index, index);
        }
        self.statements(body);
        self.kernel.locate(loc);
        self.end_round();
        self.kernel.step_foreach(foreach);
    }

    /// Ends the body of a `foreach` of any kind. A debugger stops at its first line again before the next round.
    fn end_round(&mut self) {
        self.kernel.end_iteration();
        self.begin_part(self.progress.statement.1);
    }

    /// A bound of a `foreach`, as the type of its index.
    fn bound(&mut self, bound: &'c Bound, index: Scalar) -> Value {
        let (value, scalar) = (self.scalar(&bound.value), bound.value.ty.representation());
        if let Some(message) = &bound.overflow_message
            && let Some(fits) = self.kernel.fits(scalar, index, value)
        {
            self.abort_unless(fits, message);
        }
        self.kernel.convert(scalar, index, value)
    }

    fn label(&mut self, id: LabelId) -> Block {
        *self.activation.labels[id].get_or_insert_with(|| self.kernel.label())
    }

    fn place_label(&mut self, id: LabelId) {
        if self.activation.body.is_some_and(|body| body.labels[id]) {
            let label = self.label(id);
            self.kernel.place_label(label);
        }
    }
}
