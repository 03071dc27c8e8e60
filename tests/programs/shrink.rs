//! Makes a failing program smaller, one edit at a time, for as long as it still fails.
//!
//! The possible edits of a program are numbered. A seed and a list of such numbers thus name a shrunk program to
//! another process, which may crash on it.

use crate::program::{Argument, Cell, Expr, Kind, Lvalue, Program, Spelling, Stmt};

/// Gives the smallest program found. `fails` gets a candidate, and the edits that have led to it.
pub fn shrink(mut program: Program, fails: impl Fn(&Program, &[usize]) -> bool) -> Program {
    let mut edits = Vec::new();
    loop {
        let edits_before = edits.len();
        let mut number = 0;
        while let Some(smaller) = edited(&program, number) {
            edits.push(number);
            if fails(&smaller, &edits) {
                program = smaller;
            } else {
                edits.pop();
                number += 1;
            }
        }
        if edits.len() == edits_before {
            return program;
        }
    }
}

/// Gives nothing if the program has fewer possible edits.
pub fn edited(program: &Program, number: usize) -> Option<Program> {
    let mut smaller = program.clone();
    let mut editor = Editor { left: Some(number) };
    editor.program(&mut smaller);
    editor.left.is_none().then_some(smaller)
}

/// Walks over all possible edits, and makes the one with a given number.
struct Editor {
    /// How many edits to pass over. `None` once the edit is made.
    left: Option<usize>,
}

impl Editor {
    /// Whether to make the edit that the walk has come to.
    fn is_due(&mut self) -> bool {
        let is_due = self.left == Some(0);
        self.left = self.left.and_then(|left| left.checked_sub(1));
        is_due
    }

    fn program(&mut self, program: &mut Program) {
        self.block(&mut program.epilogue);
        self.block(&mut program.body);
        self.block(&mut program.prologue);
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
        for (array, memory) in program.memory_of.iter_mut().enumerate() {
            if *memory != array && self.is_due() {
                *memory = array;
            }
        }
        if program.wide_start.is_some() && self.is_due() {
            program.wide_start = None;
        }
        if program.takes_bytes && self.is_due() {
            program.takes_bytes = false;
        }
    }

    /// Removes a statement, or replaces it by a block that it holds. It goes backwards, so that uses go before their
    /// declarations.
    fn block(&mut self, block: &mut Vec<Stmt>) {
        for position in (0..block.len()).rev() {
            let mut replacements: Vec<&[Stmt]> = vec![&[]];
            match &block[position] {
                Stmt::If(_, then, otherwise) => replacements.extend([&then[..], &otherwise[..]]),
                Stmt::Loop { body, .. } => replacements.push(body),
                _ => {}
            }
            if let Some(replacement) = replacements.into_iter().find(|_| self.is_due()) {
                let replacement = replacement.to_vec();
                block.splice(position..=position, replacement);
                return;
            }
            self.statement(&mut block[position]);
        }
    }

    fn statement(&mut self, statement: &mut Stmt) {
        match statement {
            Stmt::Declare(_, values) => values.iter_mut().for_each(|value| self.expr(value)),
            Stmt::DeclareForGang(_, value) => self.expr(value),
            Stmt::DeclarePointer(_, place) | Stmt::Packed { start: place, .. } => self.place(place),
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
            Stmt::Loop { bound: head, body, .. } | Stmt::ForeachUnique(_, head, body) => {
                self.block(body);
                self.expr(head);
            }
            Stmt::ForeachActive(_, body) => self.block(body),
            Stmt::Switch(selector, cases) => {
                if let Some(position) = (0..cases.len()).find(|_| self.is_due()) {
                    cases.remove(position);
                }
                cases.iter_mut().for_each(|(_, body)| self.block(body));
                self.expr(selector);
            }
            Stmt::Unmasked(body, exit) => {
                exit.take_if(|_| self.is_due());
                self.block(body);
                if let Some((condition, _)) = exit {
                    self.expr(condition);
                }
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

    fn place(&mut self, place: &mut Lvalue) {
        let Spelling { index, element } = &mut place.spelling;
        index.take_if(|_| self.is_due());
        element.take_if(|_| self.is_due());
        if let Cell::Computed(index) | Cell::Run(index, _) = &mut place.cell {
            self.expr(index);
        }
    }

    /// Replaces an expression by a constant, or by an operand of its type.
    fn expr(&mut self, expr: &mut Expr) {
        let ty = expr.ty;
        if !matches!(expr.kind, Kind::Constant(_)) && self.is_due() {
            *expr = Expr::integer(ty, 1);
        }
        let operands: &mut [Expr] = match &mut expr.kind {
            Kind::Constant(_) => return,
            Kind::Read(place) | Kind::Hash(place) | Kind::WithLiterals { variable: place, .. } => {
                return self.place(place);
            }
            Kind::Call(_, args) => return args.iter_mut().for_each(|argument| self.argument(argument)),
            Kind::Cast(operand) | Kind::Promoted(operand) | Kind::Invert(operand) => std::slice::from_mut(operand),
            Kind::Binary(_, operands) | Kind::Compare(_, operands) => &mut operands[..],
            Kind::Select(operands) => &mut operands[..],
            Kind::CrossLane(_, operands) => operands,
        };
        let can_replace = |operand: &Expr| operand.ty == ty && !matches!(operand.kind, Kind::Promoted(_));
        match operands.iter().find(|operand| can_replace(operand) && self.is_due()) {
            Some(operand) => *expr = operand.clone(),
            None => operands.iter_mut().for_each(|operand| self.expr(operand)),
        }
    }
}
