//! Makes a failing program smaller, one edit at a time, for as long as it still fails.

use crate::program::{Argument, Cell, Expr, Kind, Place, Program, Stmt};

/// Walks over all possible edits, and makes the one with a given number.
struct Editor {
    /// How many edits to pass over. `None` once the edit is made.
    left: Option<usize>,
}

pub fn shrink(mut program: Program, fails: impl Fn(&Program) -> bool) -> Program {
    let (mut number, mut has_shrunk) = (0, false);
    loop {
        let (mut smaller, mut editor) = (program.clone(), Editor { left: Some(number) });
        editor.program(&mut smaller);
        match editor.left {
            None if fails(&smaller) => (program, has_shrunk) = (smaller, true),
            None => number += 1,
            Some(_) if has_shrunk => (number, has_shrunk) = (0, false),
            Some(_) => return program,
        }
    }
}

impl Editor {
    /// Whether to make the edit that the walk has come to.
    fn is_due(&mut self) -> bool {
        let is_due = self.left == Some(0);
        self.left = self.left.and_then(|left| left.checked_sub(1));
        is_due
    }

    fn program(&mut self, program: &mut Program) {
        self.block(&mut program.body);
        for function in program.functions.iter_mut().rev() {
            if !function.body.is_empty() && self.is_due() {
                function.body.clear();
            }
            self.block(&mut function.body);
        }
        for count in [program.count / 2, program.count - 1] {
            if count > 0 && self.is_due() {
                program.count = count;
            }
        }
    }

    /// Goes backwards, so that uses go before their declarations.
    fn block(&mut self, block: &mut Vec<Stmt>) {
        for position in (0..block.len()).rev() {
            let inner: &[&Vec<Stmt>] = match &block[position] {
                Stmt::If(_, then, otherwise) => &[then, otherwise],
                Stmt::Loop { body, .. } => &[body],
                _ => &[],
            };
            let nothing = Vec::new();
            if let Some(replacement) =
                std::iter::once(&nothing).chain(inner.iter().copied()).find(|_| self.is_due()).cloned()
            {
                block.splice(position..=position, replacement);
                return;
            }
            self.statement(&mut block[position]);
        }
    }

    fn statement(&mut self, statement: &mut Stmt) {
        match statement {
            Stmt::Declare(_, values) => values.iter_mut().for_each(|value| self.expr(value)),
            Stmt::DeclarePointer(_, place) => self.place(place),
            Stmt::Assign(place, _, value) => {
                self.expr(value);
                self.place(place);
            }
            Stmt::Call(_, _, args) => args.iter_mut().for_each(|argument| self.argument(argument)),
            Stmt::If(condition, then, otherwise) => {
                self.block(then);
                self.block(otherwise);
                self.expr(condition);
            }
            Stmt::Loop { bound, body, .. } => {
                self.block(body);
                self.expr(bound);
            }
            Stmt::Switch(selector, cases) => {
                if let Some(position) = (0..cases.len()).find(|_| self.is_due()) {
                    cases.remove(position);
                }
                cases.iter_mut().for_each(|(_, body)| self.block(body));
                self.expr(selector);
            }
            Stmt::Return(result) => self.argument(result),
            Stmt::Copy(..) | Stmt::Break | Stmt::Continue => {}
        }
    }

    fn argument(&mut self, argument: &mut Argument) {
        if let Argument::Value(value) = argument {
            self.expr(value);
        }
    }

    fn place(&mut self, place: &mut Place) {
        if let Cell::Computed(index) | Cell::Run(index, _) = &mut place.cell {
            self.expr(index);
        }
    }

    /// Replaces an expression by a constant, or by an operand of its type.
    fn expr(&mut self, expr: &mut Expr) {
        let ty = expr.ty;
        if !matches!(expr.kind, Kind::Constant(_)) && self.is_due() {
            expr.kind = Kind::Constant(ty.of_integer(1));
        }
        let operands: &mut [Expr] = match &mut expr.kind {
            Kind::Constant(_) => return,
            Kind::Read(place) => return self.place(place),
            Kind::Call(_, args) => return args.iter_mut().for_each(|argument| self.argument(argument)),
            Kind::Cast(operand) | Kind::Promoted(operand) | Kind::Bits(operand) | Kind::Invert(operand) => {
                std::slice::from_mut(operand)
            }
            Kind::Binary(_, operands) | Kind::Compare(_, operands) => &mut operands[..],
            Kind::Select(operands) => &mut operands[..],
        };
        match operands
            .iter()
            .find(|operand| operand.ty == ty && !matches!(operand.kind, Kind::Promoted(_)) && self.is_due())
        {
            Some(operand) => *expr = operand.clone(),
            None => operands.iter_mut().for_each(|operand| self.expr(operand)),
        }
    }
}
