//! Turns cells into values, by way of a variable for each.

use super::cells::{Plan, Span};
use crate::ir::{Builder, Cfg, Func, Inst, Op, Type, Value};
use crate::opt::ssa::{self, Touch};
use cranelift_entity::SecondaryMap;

/// What becomes of an access of a cell.
#[derive(Clone, Copy, Default)]
enum Role {
    /// A load that gives way to the variable's value.
    #[default]
    Get,
    /// A store that gives the variable a value. It stays unless the cell is stored late.
    Set { stays: bool },
    /// A load that stays, and gives the variable a value.
    Load,
    /// A store that is given the variable's value.
    Store,
}

/// The cells of one loop.
pub(super) struct LoopCells<'p> {
    pub(super) plan: &'p Plan,
    first_variable: usize,
    /// Each cell's address, as it is before the loop.
    addresses: Vec<Value>,
}

impl LoopCells<'_> {
    /// A span, with an address that all of the loop can use.
    pub(super) fn span(&self, number: usize) -> Span {
        let cell = self.plan.cells.iter().position(|cell| cell.span == number).expect("a span has a cell");
        Span { address: self.addresses[cell], ..self.plan.spans[number].clone() }
    }
}

#[derive(Default)]
pub(super) struct Variables {
    types: Vec<Type>,
    touches: SecondaryMap<Inst, Option<Touch>>,
    roles: SecondaryMap<Inst, Role>,
}

impl Variables {
    /// `first_loads` fetch each cell before the loop.
    pub(super) fn add<'p>(&mut self, func: &Func, plan: &'p Plan, first_loads: &[Inst]) -> LoopCells<'p> {
        let mut cells = LoopCells { plan, first_variable: self.types.len(), addresses: Vec::new() };
        for (cell, &first_load) in plan.cells.iter().zip(first_loads) {
            let (variable, [address]) = (self.types.len(), func.operands(first_load));
            self.types.push(cell.ty);
            cells.addresses.push(address);
            self.assign(first_load, variable, Role::Load);
            for access in &cell.accesses {
                self.assign(
                    access.inst,
                    variable,
                    if access.is_read() { Role::Get } else { Role::Set { stays: !cell.is_stored_late } },
                );
            }
        }
        cells
    }

    fn assign(&mut self, access: Inst, variable: usize, role: Role) {
        let reads = matches!(role, Role::Get | Role::Store);
        self.touches[access] = Some(Touch { variable, reads, writes: !reads });
        self.roles[access] = role;
    }

    pub(super) fn load_all(&mut self, b: &mut Builder, cells: &LoopCells) {
        for (number, cell) in cells.plan.cells.iter().enumerate() {
            let load = b.inst(Op::Load(cell.mem), &[cell.ty], &[cells.addresses[number]]);
            self.assign(load, cells.first_variable + number, Role::Load);
        }
    }

    /// Brings memory up to date.
    pub(super) fn store_all(&mut self, b: &mut Builder, cells: &LoopCells) {
        for (number, cell) in cells.plan.cells.iter().enumerate().filter(|(_, cell)| cell.is_stored_late) {
            let placeholder = b.undef(cell.ty);
            let store = b.effect(Op::Store(cell.mem), &[placeholder, cells.addresses[number]]);
            self.assign(store, cells.first_variable + number, Role::Store);
        }
    }

    pub(super) fn promote(self, func: &mut Func) {
        let cfg = Cfg::new(func);
        ssa::promote(func, &cfg, &self.types, &self.touches, |func, inst, current| {
            let access = func.access(inst).expect("only accesses touch a cell");
            let (cell_type, own_type) = (func.ty(current), func.ty(access.data));
            match self.roles[inst] {
                Role::Get => {
                    let value = func.before(inst).bitcast(own_type, current);
                    func.replace(inst, &[value]);
                    current
                }
                Role::Set { stays } => {
                    let value = func.before(inst).bitcast(cell_type, access.data);
                    if !stays {
                        func.remove(inst);
                    }
                    value
                }
                Role::Load => access.data,
                Role::Store => {
                    func.set_args(inst, &[current, access.address]);
                    current
                }
            }
        });
    }
}
