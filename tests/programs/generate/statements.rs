//! Declarations, assignments and C's control flow.

use super::{Dialect, Generator};
use crate::number::{Operator, Ty};
use crate::program::{Expr, Form, Kind, LoopForm, Lvalue, Stmt};

impl Generator<'_> {
    /// One statement, or a few that belong together. `depth` is how many blocks may nest in it.
    pub(super) fn statement(&mut self, depth: u32) -> Vec<Stmt> {
        if !self.in_uniform_function
            && self.chance(40)
            && let Some(statements) = self.gang_statement(depth)
        {
            return statements;
        }
        let made = match self.random.u8(..if depth == 0 { 12 } else { 19 }) {
            0 | 1 => None,
            2 => self.pointer(),
            3 | 4 => return self.call_statement().unwrap_or_else(|| vec![self.declaration()]),
            5 => self.exit().map(|exit| Stmt::If(self.control(Ty::Bool).0, vec![exit], Vec::new())),
            6 => return self.traffic(),
            7..=11 => self.assignment(),
            12..=14 => Some(self.branch(depth - 1)),
            15..=17 => Some(self.looping(depth - 1)),
            _ => Some(self.switch(depth - 1)),
        };
        vec![made.unwrap_or_else(|| self.declaration())]
    }

    pub(super) fn block(&mut self, depth: u32) -> Vec<Stmt> {
        self.scoped(|this| {
            this.context.is_all_on = false;
            let first = this.program.variables.len();
            let mut block = Vec::new();
            for _ in 0..this.random.usize(..4) {
                block.extend(this.statement(depth));
            }
            if this.chance(70) {
                block.extend(this.add_to_trace(this.checksum(first)));
            }
            if this.chance(40) {
                block.extend(this.add_to_total());
            }
            if this.chance(25) {
                block.extend(this.exit());
            }
            block
        })
    }

    /// A `break`, `continue` or `return`, if the chosen one is allowed here.
    fn exit(&mut self) -> Option<Stmt> {
        match self.random.u8(..3) {
            0 => self.context.can_break.then_some(Stmt::Break),
            1 => self.context.can_continue.then_some(Stmt::Continue),
            _ => self.context.can_return.then(|| self.return_statement()),
        }
    }

    /// An expression that steers control flow, and whether it is uniform. It is usually varying, where it can be.
    pub(super) fn control(&mut self, ty: Ty) -> (Expr, bool) {
        let uniform = self.in_uniform_function || self.chance(25);
        let chosen = self.expr(ty, uniform, 2);
        if uniform || self.chance(50) {
            return (chosen, uniform);
        }
        // Random expressions are often the same in every lane.
        let spread = Expr::binary(Operator::Shr, self.leaf(Ty::Uint32, false, 0), Expr::integer(Ty::Uint32, 1));
        let kept_bits = Expr::integer(Ty::Uint32, if ty == Ty::Bool { 1 } else { 7 });
        let low_bits = Expr::binary(Operator::And, spread, kept_bits);
        (Expr::binary(Operator::Xor, chosen, low_bits.cast(ty)), false)
    }

    pub(super) fn declaration(&mut self) -> Stmt {
        let ty = self.ty();
        let uniform = self.in_uniform_function || self.chance(if self.features.uniform_effects { 35 } else { 15 });
        let (form, cells) = match self.random.u8(..8) {
            0 => (Form::Struct, self.program.members.clone()),
            1 => (Form::Array, vec![ty; self.random.usize(1..7)]),
            2 if self.chance(40) => (Form::ShortVector, vec![ty; self.random.usize(2..5)]),
            _ => (Form::Scalar, vec![ty]),
        };
        let depth = if cells.len() == 1 { self.pick(&[2, 2, 3]) } else { self.pick(&[0, 1]) };
        let values = cells.iter().map(|&ty| self.expr(ty, uniform, depth)).collect();
        Stmt::Declare(self.variable(form, cells, uniform, true), values)
    }

    fn pointer(&mut self) -> Option<Stmt> {
        let place = self.writable_place()?;
        let target = &self.program.variables[place.variable];
        let to_output = matches!(target.form, Form::Output { .. } | Form::Pointer { to_output: true });
        let (uniform, ty) = (target.uniform, self.program.type_of(&place));
        Some(Stmt::DeclarePointer(self.variable(Form::Pointer { to_output }, vec![ty], uniform, true), place))
    }

    pub(super) fn assignment(&mut self) -> Option<Stmt> {
        let place = self.writable_place()?;
        let ty = self.program.type_of(&place);
        let target = &self.program.variables[place.variable];
        let (form, uniform) = (target.form, target.uniform);
        if form == Form::Struct && self.chance(30) {
            let source = self.choose(|source| source.form == Form::Struct && (source.uniform || !uniform))?;
            return Some(Stmt::Copy(place.variable, source));
        }
        let operators: &[Operator] = match ty {
            _ if ty.is_float() => &[Operator::Add, Operator::Sub, Operator::Mul],
            _ if ty == Ty::Bool || ty.is_signed() && !self.program.wraps => &[Operator::Xor, Operator::Or],
            _ => &[Operator::Add, Operator::Sub, Operator::Mul, Operator::Xor],
        };
        let operator = self.chance(50).then(|| self.pick(operators));
        let depth = self.pick(&[2, 2, 3]);
        Some(Stmt::Assign(place, operator, self.expr(ty, uniform, depth)))
    }

    /// A run of loads and stores at nearby cells of the outputs, which a compiler is tempted to reorder.
    pub(super) fn traffic(&mut self) -> Vec<Stmt> {
        let mut accesses = Vec::new();
        let mut array = None;
        for _ in 0..self.random.usize(3..9) {
            if array.is_none() || self.features.aliases && self.chance(50) {
                array = self.choose(|variable| matches!(variable.form, Form::Output { .. }));
            }
            let Some(array) = array else { break };
            let is_store = self.program.variables[array].writable && self.chance(50);
            let place = self.place_in(array, false, 0, is_store);
            if is_store {
                let value = self.leaf(self.program.type_of(&place), false, 0);
                accesses.push(Stmt::Assign(place, None, value));
            } else {
                accesses.extend(self.add_to_trace(Expr::new(Ty::Uint32, Kind::Hash(place))));
            }
        }
        accesses
    }

    fn branch(&mut self, depth: u32) -> Stmt {
        let (condition, _) = self.control(Ty::Bool);
        let then = self.block(depth);
        let otherwise = if self.chance(50) { self.block(depth) } else { Vec::new() };
        Stmt::If(condition, then, otherwise)
    }

    fn looping(&mut self, depth: u32) -> Stmt {
        self.loop_around(|this| {
            let mut body: Vec<Stmt> = this.assignment().into_iter().collect();
            body.extend(this.block(depth));
            body
        })
    }

    fn loop_around(&mut self, make_body: impl FnOnce(&mut Self) -> Vec<Stmt>) -> Stmt {
        let form = self.pick(&[LoopForm::For, LoopForm::For, LoopForm::While, LoopForm::Do]);
        let (bound, has_uniform_bound) = match self.chance(25) {
            true => (Expr::integer(Ty::Uint32, self.random.i128(0..5)), true),
            false => self.control(Ty::Uint32),
        };
        self.scoped(|this| {
            this.context.is_all_on = false;
            this.context.can_break = true;
            this.context.can_continue = true;
            this.context.is_in_c_loop = true;
            let uniform = this.in_uniform_function || this.chance(50);
            let counter = this.variable(Form::Scalar, vec![Ty::Int32], uniform, false);
            Stmt::Loop { form, counter, bound, has_uniform_bound, body: make_body(this) }
        })
    }

    /// A loop in which each step waits for the one before, so that a wider gang would run it faster.
    pub(super) fn recurrence(&mut self) -> [Stmt; 2] {
        let start = self.leaf(Ty::Float, false, 0);
        let state = self.variable(Form::Scalar, vec![Ty::Float], false, true);
        let mut next = self.program.read(Lvalue::fixed(state, 0));
        for _ in 0..self.random.usize(4..10) {
            let factor = Expr::new(Ty::Float, Kind::Constant(Ty::Float.of_float(self.random.f64() + 0.25)));
            let term = Expr::integer(Ty::Float, self.random.i128(1..9));
            next = Expr::binary(Operator::Add, Expr::binary(Operator::Mul, next, factor), term);
        }
        let step = Stmt::Assign(Lvalue::fixed(state, 0), None, next);
        [Stmt::Declare(state, vec![start]), self.loop_around(|_| vec![step])]
    }

    fn switch(&mut self, depth: u32) -> Stmt {
        let (selector, _) = self.control(Ty::Uint32);
        let mut labels: Vec<Option<u64>> = (0..8).map(Some).chain([None, None, None]).collect();
        let mut cases = Vec::new();
        for _ in 0..self.random.usize(1..7) {
            let label = self.pick(&labels);
            labels.retain(|&other| other != label);
            let mut body = self.scoped(|this| {
                // ispc refuses `continue` in a `switch` that only a `foreach` is around.
                this.context.can_continue &= this.dialect == Dialect::Lanelift || this.context.is_in_c_loop;
                this.context.can_break = true;
                this.block(depth.saturating_sub(1))
            });
            if self.chance(60) {
                body.push(Stmt::Break);
            }
            cases.push((label, body));
        }
        Stmt::Switch(selector, cases)
    }
}
