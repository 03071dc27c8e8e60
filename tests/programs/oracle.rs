//! Runs a program one lane at a time, as C would. Every step gives nothing if the program has no meaning.

use crate::number::{Operator, Ty};
use crate::program::{
    ARGUMENT, Argument, Cell, Expr, Form, INDEX, INPUTS, Id, Kind, LoopForm, OUTPUTS, Place, Program, Stmt,
};
use std::cmp::Ordering;

enum Flow {
    Next,
    Break,
    Continue,
    Return(Vec<u64>),
}

struct Machine<'p> {
    program: &'p Program,
    memory: Vec<u64>,
    /// Where each variable in scope begins. No function calls itself, so one is enough.
    addresses: Vec<Option<usize>>,
    lane: usize,
}

/// The cells of the three outputs.
pub fn run(program: &Program) -> Option<[Vec<u64>; 3]> {
    let mut machine = Machine { program, memory: Vec::new(), addresses: vec![None; program.variables.len()], lane: 0 };
    for (input, (_, cells)) in INPUTS.into_iter().zip(program.inputs()) {
        machine.define(input, &cells);
    }
    let outputs = OUTPUTS.map(|output| {
        let (start, length) = (machine.memory.len(), program.count * program.variables[output].cells.len());
        machine.define(output, &vec![0; length]);
        start..start + length
    });
    machine.define(ARGUMENT, &[program.argument as u64]);
    for lane in 0..program.count {
        machine.lane = lane;
        machine.define(INDEX, &[lane as u64]);
        if let Flow::Break | Flow::Return(_) = machine.block(&program.body)? {
            return None;
        }
    }
    Some(outputs.map(|range| machine.memory[range].to_vec()))
}

impl Machine<'_> {
    fn define(&mut self, variable: Id, cells: &[u64]) {
        self.addresses[variable] = Some(self.memory.len());
        self.memory.extend(cells);
    }

    fn cells(&self, variable: Id) -> Option<Vec<u64>> {
        Some(self.memory[self.addresses[variable]?..][..self.program.variables[variable].cells.len()].to_vec())
    }

    fn set_cells(&mut self, variable: Id, cells: &[u64]) -> Option<()> {
        self.memory[self.addresses[variable]?..][..cells.len()].copy_from_slice(cells);
        Some(())
    }

    fn address(&mut self, place: &Place) -> Option<usize> {
        let (variable, count) = (&self.program.variables[place.variable], self.program.count);
        let owned = match variable.form {
            Form::Output { reversed } => {
                variable.cells.len() * if reversed { count - 1 - self.lane } else { self.lane }
            }
            _ => 0,
        };
        let cell = match &place.cell {
            Cell::Fixed(cell) => *cell,
            Cell::Computed(index) => self.value(index)? as usize % variable.cells.len(),
            Cell::Strided { stride, offset } => stride * self.lane + offset,
            Cell::Run(index, offset) => self.value(index)? as usize % count + offset,
        };
        Some(self.addresses[place.variable]? + owned + cell)
    }

    fn block(&mut self, statements: &[Stmt]) -> Option<Flow> {
        let (outer, used) = (self.addresses.clone(), self.memory.len());
        let mut flows = statements.iter().map(|statement| self.statement(statement));
        let flow = flows.find(|flow| !matches!(flow, Some(Flow::Next))).unwrap_or(Some(Flow::Next));
        self.addresses = outer;
        self.memory.truncate(used);
        flow
    }

    fn statement(&mut self, statement: &Stmt) -> Option<Flow> {
        match statement {
            Stmt::Declare(variable, values) => {
                let cells: Vec<u64> = values.iter().map(|value| self.value(value)).collect::<Option<_>>()?;
                self.define(*variable, &cells);
            }
            Stmt::DeclarePointer(variable, place) => self.addresses[*variable] = Some(self.address(place)?),
            Stmt::Assign(place, operator, value) => {
                let (bits, address) = (self.value(value)?, self.address(place)?);
                self.memory[address] =
                    operator.map_or(Some(bits), |operator| value.ty.apply(operator, self.memory[address], bits))?;
            }
            Stmt::Copy(target, source) => self.set_cells(*target, &self.cells(*source)?)?,
            Stmt::Call(target, function, args) => {
                let result = self.call(*function, args)?;
                self.set_cells(*target, &result)?;
            }
            Stmt::If(condition, then, otherwise) => {
                let holds = self.value(condition)? != 0;
                return self.block(if holds { then } else { otherwise });
            }
            Stmt::Loop { form, counter, bound, body } => {
                for round in 0..(self.value(bound)? % 5).max((*form == LoopForm::Do).into()) {
                    // A `while` counts in its condition.
                    self.define(*counter, &[round + u64::from(*form == LoopForm::While)]);
                    match self.block(body)? {
                        Flow::Next | Flow::Continue => {}
                        Flow::Break => break,
                        flow => return Some(flow),
                    }
                }
            }
            Stmt::Switch(selector, cases) => {
                let labelled = |label| cases.iter().position(|case| case.0 == label);
                for (_, body) in
                    &cases[labelled(Some(self.value(selector)? % 8)).or(labelled(None)).unwrap_or(cases.len())..]
                {
                    match self.block(body)? {
                        Flow::Next => {}
                        Flow::Break => break,
                        flow => return Some(flow),
                    }
                }
            }
            Stmt::Break => return Some(Flow::Break),
            Stmt::Continue => return Some(Flow::Continue),
            Stmt::Return(result) => return Some(Flow::Return(self.argument(result)?)),
        }
        Some(Flow::Next)
    }

    /// A reference is its address.
    fn argument(&mut self, argument: &Argument) -> Option<Vec<u64>> {
        match argument {
            Argument::Value(value) => Some(vec![self.value(value)?]),
            Argument::Reference(place) => Some(vec![self.address(place)? as u64]),
            Argument::Struct(variable) => self.cells(*variable),
        }
    }

    fn call(&mut self, function: usize, args: &[Argument]) -> Option<Vec<u64>> {
        let function = &self.program.functions[function];
        let values: Vec<Vec<u64>> = args.iter().map(|argument| self.argument(argument)).collect::<Option<_>>()?;
        for (&param, cells) in function.params.iter().zip(values) {
            match self.program.variables[param].form {
                Form::Reference => self.addresses[param] = Some(cells[0] as usize),
                _ => self.define(param, &cells),
            }
        }
        if let Flow::Return(cells) = self.block(&function.body)? { Some(cells) } else { None }
    }

    fn value(&mut self, expr: &Expr) -> Option<u64> {
        let ty = expr.ty;
        Some(match &expr.kind {
            Kind::Constant(bits) => *bits,
            Kind::Read(place) => {
                let address = self.address(place)?;
                self.memory[address]
            }
            Kind::Cast(from) | Kind::Promoted(from) => ty.convert(from.ty, self.value(from)?),
            Kind::Bits(of) if of.ty.is_float() => Ty::Double.canonical(Ty::Double.convert(of.ty, self.value(of)?)),
            Kind::Bits(of) => ty.convert(of.ty, self.value(of)?),
            Kind::Invert(operand) if ty == Ty::Bool => self.value(operand)? ^ 1,
            Kind::Invert(operand) if ty.is_float() => ty.of_float(-ty.float(self.value(operand)?)),
            Kind::Invert(operand) => ty.of_integer(!ty.integer(self.value(operand)?)),
            Kind::Binary(operator, operands) => match (operator, self.value(&operands[0])?) {
                (Operator::And, 0) if ty == Ty::Bool => 0,
                (Operator::Or, 1) if ty == Ty::Bool => 1,
                (_, a) => ty.apply(*operator, a, self.value(&operands[1])?)?,
            },
            Kind::Compare(comparison, operands) => {
                let holds = match operands[0].ty.compare(self.value(&operands[0])?, self.value(&operands[1])?) {
                    Some(Ordering::Less) => ["<", "<=", "!="].contains(comparison),
                    Some(Ordering::Equal) => ["<=", ">=", "=="].contains(comparison),
                    Some(Ordering::Greater) => [">", ">=", "!="].contains(comparison),
                    None => *comparison == "!=",
                };
                holds.into()
            }
            Kind::Select(operands) => {
                let arm = if self.value(&operands[0])? != 0 { 1 } else { 2 };
                self.value(&operands[arm])?
            }
            Kind::Call(function, args) => self.call(*function, args)?[0],
        })
    }
}
