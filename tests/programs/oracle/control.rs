//! Statements. Each takes the lanes that are on, and gives those that reach its end. None runs with all lanes off.

use super::{Lanes, Machine, Mask, lanes, lanes_where};
use crate::number::Ty;
use crate::program::{Argument, Expr, Form, Id, LoopForm, Lvalue, Stmt};
use std::mem::{replace, take};

/// The lanes that wait for the end of a construct.
#[derive(Default)]
pub(super) struct Exits {
    pub(super) broken: Mask,
    continued: Mask,
    /// Each cell of the result, in the lanes that have returned.
    result: Vec<Lanes>,
}

/// What a call gives to a parameter.
enum Passed {
    Cells(Vec<Lanes>),
    Addresses(Vec<usize>),
}

impl Machine<'_> {
    pub(super) fn block(&mut self, statements: &[Stmt], mask: Mask) -> Option<Mask> {
        self.scoped(|machine| machine.statements(statements, mask))
    }

    pub(super) fn statements(&mut self, statements: &[Stmt], mut mask: Mask) -> Option<Mask> {
        for statement in statements {
            if mask == 0 {
                break;
            }
            mask = self.statement(statement, mask)?;
        }
        Some(mask)
    }

    fn statement(&mut self, statement: &Stmt, mask: Mask) -> Option<Mask> {
        match statement {
            Stmt::If(condition, then, otherwise) => {
                let chosen = self.condition(condition, mask)?;
                let after_then = self.block(then, chosen)?;
                Some(after_then | self.block(otherwise, mask & !chosen)?)
            }
            Stmt::Loop { form, counter, bound, body, .. } => self.looping(*form, *counter, bound, body, mask),
            Stmt::Switch(selector, cases) => self.switch(selector, cases, mask),
            Stmt::ForeachActive(variable, body) => {
                let keys: Lanes = (0..self.width as u64).collect();
                self.for_each_key(*variable, &keys, body, mask)
            }
            Stmt::ForeachUnique(variable, key, body) => {
                let keys = self.value(key, mask)?;
                self.for_each_key(*variable, &keys, body, mask)
            }
            Stmt::Unmasked(body, exit) => self.scoped(|machine| {
                machine.statements(body, machine.all_on())?;
                let Some((condition, exit)) = exit else { return Some(mask) };
                let leaving = mask & machine.condition(condition, machine.all_on())?;
                machine.statements(std::slice::from_ref(exit), leaving)?;
                Some(mask & !leaving)
            }),
            Stmt::Break => {
                self.exits.broken |= mask;
                Some(0)
            }
            Stmt::Continue => {
                self.exits.continued |= mask;
                Some(0)
            }
            Stmt::Return(result) => {
                let cells = self.cells_of(result, mask)?;
                self.exits.result.resize(cells.len(), vec![0; self.width]);
                for (kept, returned) in self.exits.result.iter_mut().zip(cells) {
                    for lane in lanes(mask) {
                        kept[lane] = returned[lane];
                    }
                }
                Some(0)
            }
            _ => {
                self.effect(statement, mask)?;
                Some(mask)
            }
        }
    }

    /// Runs a statement that leaves the mask as it is.
    fn effect(&mut self, statement: &Stmt, mask: Mask) -> Option<()> {
        match statement {
            Stmt::Declare(variable, values) => {
                let cells: Vec<Lanes> = values.iter().map(|value| self.value(value, mask)).collect::<Option<_>>()?;
                self.declare(*variable, &cells, mask)?;
            }
            Stmt::DeclareForGang(variable, value) => {
                let value = self.value(value, self.all_on())?;
                self.declare(*variable, &[value], self.all_on())?;
            }
            Stmt::DeclarePointer(variable, place) => {
                let addresses = self.addresses(place, mask)?;
                self.bind(*variable, addresses);
            }
            Stmt::Assign(place, operator, value) => {
                let ty = value.ty;
                let mut values = self.value(value, mask)?;
                let addresses = self.addresses(place, mask)?;
                if let Some(operator) = operator {
                    let old = self.load_at(&addresses, ty, mask)?;
                    values = self.each_lane(mask, |lane| ty.apply(*operator, old[lane], values[lane]))?;
                }
                self.store_at(&addresses, ty, &values, mask);
            }
            Stmt::Copy(target, source) => {
                let cells = self.load_whole(*source, mask)?;
                self.store_whole(*target, &cells, mask)?;
            }
            Stmt::Call(target, function, args) => {
                let cells = self.call(*function, args, mask)?;
                self.store_whole(*target, &cells, mask)?;
            }
            Stmt::Packed { is_store, start, scalar, count } => {
                self.packed(*is_store, start, *scalar, mask)?;
                self.declare(*count, &[self.splat(mask.count_ones().into())], mask)?;
            }
            _ => unreachable!("`statement` runs control flow"),
        }
        Some(())
    }

    /// Moves the lanes that are on to or from consecutive elements.
    fn packed(&mut self, is_store: bool, start: &Lvalue, scalar: Id, mask: Mask) -> Option<()> {
        let ty = self.program.type_of(start);
        let mut addresses = self.addresses(start, mask)?;
        for (rank, lane) in lanes(mask).enumerate() {
            addresses[lane] += rank * ty.bytes();
        }
        if is_store {
            let values = self.load(&Lvalue::fixed(scalar, 0), mask)?;
            self.store_at(&addresses, ty, &values, mask);
            return Some(());
        }
        let values = self.load_at(&addresses, ty, mask)?;
        self.store_whole(scalar, &[values], mask)
    }

    /// The lanes in which a `bool` is true.
    pub(super) fn condition(&mut self, condition: &Expr, mask: Mask) -> Option<Mask> {
        debug_assert_eq!(condition.ty, Ty::Bool);
        let values = self.value(condition, mask)?;
        Some(lanes_where(mask, |lane| values[lane] != 0))
    }

    /// Runs the body of a loop once, with its variable at a value. It gives the lanes that go round again.
    fn round(&mut self, variable: Id, value: u64, body: &[Stmt], mask: Mask) -> Option<Mask> {
        let outer_continued = take(&mut self.exits.continued);
        let at_end = self.scoped(|machine| {
            machine.declare(variable, &[machine.splat(value)], mask)?;
            machine.statements(body, mask)
        })?;
        Some(at_end | replace(&mut self.exits.continued, outer_continued))
    }

    fn looping(&mut self, form: LoopForm, counter: Id, bound: &Expr, body: &[Stmt], mask: Mask) -> Option<Mask> {
        let bounds = self.value(bound, mask)?;
        let outer_broken = take(&mut self.exits.broken);
        let (mut running, mut finished) = (mask, 0);
        let mut round = 0;
        while running != 0 {
            let is_tested = round > 0 || form != LoopForm::Do;
            if is_tested {
                finished |= lanes_where(running, |lane| round >= bounds[lane] % 5);
                running &= !finished;
            }
            // A `while` counts in its condition.
            let count = if form == LoopForm::While { round + 1 } else { round };
            running = self.round(counter, count, body, running)?;
            round += 1;
        }
        Some(finished | replace(&mut self.exits.broken, outer_broken))
    }

    /// Runs a body once for each distinct key, in the lanes that have it.
    fn for_each_key(&mut self, variable: Id, keys: &[u64], body: &[Stmt], mask: Mask) -> Option<Mask> {
        let mut waiting = mask;
        while let Some(first) = lanes(waiting).next() {
            let alike = lanes_where(waiting, |lane| keys[lane] == keys[first]);
            self.round(variable, keys[first], body, alike)?;
            waiting &= !alike;
        }
        Some(mask)
    }

    /// The cases run in the order of the text. Lanes that fall through join those that the next label admits.
    fn switch(&mut self, selector: &Expr, cases: &[(Option<u64>, Vec<Stmt>)], mask: Mask) -> Option<Mask> {
        let selectors = self.value(selector, mask)?;
        let matching = |value: u64| lanes_where(mask, |lane| selectors[lane] % 8 == value);
        let labelled: Mask = cases.iter().filter_map(|(label, _)| label.map(matching)).sum();
        let mut unmatched = mask & !labelled;

        let outer_broken = take(&mut self.exits.broken);
        let mut running = 0;
        for (label, body) in cases {
            running |= match label {
                Some(value) => matching(*value),
                None => take(&mut unmatched),
            };
            running = self.block(body, running)?;
        }
        Some(running | unmatched | replace(&mut self.exits.broken, outer_broken))
    }

    fn cells_of(&mut self, argument: &Argument, mask: Mask) -> Option<Vec<Lanes>> {
        match argument {
            Argument::Value(value) => Some(vec![self.value(value, mask)?]),
            Argument::Whole(variable) => self.load_whole(*variable, mask),
            Argument::Reference(_) => unreachable!("a reference is passed by its address"),
        }
    }

    /// Gives the cells of the result.
    pub(super) fn call(&mut self, function: usize, args: &[Argument], mask: Mask) -> Option<Vec<Lanes>> {
        let program = self.program;
        let mut passed = Vec::new();
        for argument in args {
            passed.push(match argument {
                Argument::Reference(place) => Passed::Addresses(self.addresses(place, mask)?),
                Argument::Whole(array) if program.variables[*array].form != Form::Struct => {
                    Passed::Addresses(self.starts[*array].clone()?)
                }
                _ => Passed::Cells(self.cells_of(argument, mask)?),
            });
        }

        let function = &program.functions[function];
        let callers_exits = take(&mut self.exits);
        let at_end = self.scoped(|machine| {
            for (&param, passed) in function.params.iter().zip(passed) {
                match passed {
                    Passed::Cells(cells) => machine.declare(param, &cells, mask)?,
                    Passed::Addresses(addresses) => machine.bind(param, addresses),
                }
            }
            machine.statements(&function.body, mask)
        })?;
        let exits = replace(&mut self.exits, callers_exits);
        let all_have_returned = at_end | exits.broken | exits.continued == 0;
        all_have_returned.then_some(exits.result)
    }
}
