//! Functions, and calls of them.

use super::{Context, Generator};
use crate::number::{Operator, Ty};
use crate::program::{Argument, Expr, Form, Function, INDEX, Id, Kind, Lvalue, OUTPUTS, Stmt, Variable};

impl Generator<'_> {
    pub(super) fn function(&mut self) {
        let takes_arrays = self.features.aliases && self.chance(60);
        let uniform = !takes_arrays && self.chance(25);
        self.in_uniform_function = uniform;
        self.result = self.chance(80).then(|| self.ty());
        self.context = Context { can_return: true, has_biases: takes_arrays, ..Context::default() };
        self.visible.clear();

        let first = self.program.variables.len();
        let mut params: Vec<Id> = (0..self.random.usize(1..6)).map(|position| self.parameter(position)).collect();
        let mut body = vec![self.declare_trace()];
        if takes_arrays {
            let Variable { form, cells, .. } = self.program.variables[OUTPUTS[0]].clone();
            let second_is_writable = self.chance(50);
            params.push(self.variable(form, cells.clone(), false, true));
            params.push(self.variable(form, cells, false, second_is_writable));
            self.visible.push(INDEX);
            body.extend(self.traffic());
        }
        for _ in 0..self.random.usize(1..5) {
            let depth = self.pick(&[1, 2]);
            body.extend(self.statement(depth));
        }
        body.push(self.last_return(first));

        let qualifier = self.pick(&["static", "static inline", "static noinline", "noinline"]);
        let function = Function { params, result: self.result, uniform, takes_arrays, qualifier, body };
        self.program.functions.push(function);
    }

    fn parameter(&mut self, position: usize) -> Id {
        let uniform = self.in_uniform_function;
        let ty = self.ty();
        let previous = self.program.variables.last().expect("the kernel's arrays come first").clone();
        match position {
            // A function that returns the struct needs one to return.
            0 if self.result.is_none() || self.chance(20) => {
                self.variable(Form::Struct, self.program.members.clone(), uniform, true)
            }
            1 if self.chance(30) => self.variable(Form::Reference, vec![ty], uniform, true),
            // A call may bind two references of one type to the same variable.
            2 if self.features.aliases && previous.form == Form::Reference => {
                self.variable(Form::Reference, previous.cells, uniform, true)
            }
            _ => {
                let uniform = uniform || self.chance(20);
                self.variable(Form::Scalar, vec![ty], uniform, true)
            }
        }
    }

    /// Where its type allows, the result depends on every variable from `first` on.
    fn last_return(&mut self, first: Id) -> Stmt {
        let Some(ty) = self.result.filter(|&ty| ty != Ty::Bool) else { return self.return_statement() };
        let (operator, sum) = match ty.is_float() {
            true => (Operator::Add, self.checksum(first).cast(Ty::Int8)),
            false => (Operator::Xor, self.checksum(first)),
        };
        let other = self.expr(ty, self.in_uniform_function, 1);
        Stmt::Return(Argument::Value(Expr::binary(operator, sum.cast(ty), other)))
    }

    pub(super) fn return_statement(&mut self) -> Stmt {
        if let Some(ty) = self.result {
            return Stmt::Return(Argument::Value(self.expr(ty, self.in_uniform_function, 2)));
        }
        let result = self.choose(|variable| variable.form == Form::Struct).expect("the first parameter is a struct");
        Stmt::Return(Argument::Whole(result))
    }

    /// A call that may have effects. Its result goes to a variable, which it declares if there is none that suits.
    pub(super) fn call_statement(&mut self) -> Option<Vec<Stmt>> {
        let function = self.random.choice(0..self.program.functions.len())?;
        let Function { result, uniform, .. } = self.program.functions[function];
        if self.in_uniform_function && !uniform {
            return None;
        }
        let args = self.arguments(function, true, 2)?;
        let (form, cells) = match result {
            Some(ty) => (Form::Scalar, vec![ty]),
            None => (Form::Struct, self.program.members.clone()),
        };
        let takes_result = |other: &Variable| other.form == form && other.cells == cells && (uniform || !other.uniform);
        if let Some(target) = self.choose_writable(takes_result) {
            return Some(vec![Stmt::Call(target, function, args)]);
        }
        let zeros = cells.iter().map(|&ty| Expr::integer(ty, 0)).collect();
        let target = self.variable(form, cells, self.in_uniform_function, true);
        Some(vec![Stmt::Declare(target, zeros), Stmt::Call(target, function, args)])
    }

    /// A call that has no effect.
    pub(super) fn call(&mut self, uniform: bool, depth: u32) -> Option<Expr> {
        let function = self.random.choice(0..self.program.functions.len())?;
        let callee = &self.program.functions[function];
        if uniform && !callee.uniform {
            return None;
        }
        Some(Expr::new(callee.result?, Kind::Call(function, self.arguments(function, false, depth)?)))
    }

    fn arguments(&mut self, function: usize, allows_effects: bool, depth: u32) -> Option<Vec<Argument>> {
        let mut args = Vec::new();
        for param in self.program.functions[function].params.clone() {
            let param = self.program.variables[param].clone();
            args.push(match param.form {
                Form::Scalar => Argument::Value(self.expr(param.cells[0], param.uniform, depth)),
                Form::Struct => Argument::Whole(
                    self.choose(|other| other.form == Form::Struct && (other.uniform || !param.uniform))?,
                ),
                _ if !allows_effects => return None,
                Form::Reference => Argument::Reference(self.referent(&param)?),
                // The callee may reach the cells of other iterations.
                _ if self.context.is_unordered => return None,
                _ => Argument::Whole(self.choose(|other| {
                    other.form == param.form && other.cells == param.cells && (other.writable || !param.writable)
                })?),
            });
        }
        Some(args)
    }

    fn referent(&mut self, param: &Variable) -> Option<Lvalue> {
        let variable = self.choose_writable(|other| {
            let is_local = matches!(other.form, Form::Scalar | Form::Array | Form::Struct | Form::Reference);
            is_local && other.uniform == param.uniform && other.cells[0] == param.cells[0]
        })?;
        Some(Lvalue::fixed(variable, 0))
    }
}
