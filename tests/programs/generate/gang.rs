//! Statements whose result depends on which lanes run together.

use super::{Context, Generator};
use crate::number::{Operator, Ty};
use crate::program::{
    Argument, Cell, CrossLane, Expr, Form, Kind, Lvalue, MOST_DISTANCE, MOST_STRIDE, SUMS, Stmt, Variable, WIDEST_GANG,
};

impl Generator<'_> {
    /// Gives nothing if the chosen kind is not among the program's features, or is not allowed here.
    pub(super) fn gang_statement(&mut self, depth: u32) -> Option<Vec<Stmt>> {
        let is_ordered = !self.context.is_unordered;
        match self.random.u8(..5) {
            0 if self.features.neighbours && is_ordered => self.neighbour_access(),
            1 if self.features.packed && is_ordered => self.packed_access(),
            2 if self.features.serial_loops && depth > 0 => Some(vec![self.serial_loop(depth - 1)]),
            3 if self.features.unmasked && is_ordered && depth > 0 => Some(vec![self.unmasked(depth - 1)]),
            4 if self.features.cross_lane && is_ordered => Some(vec![self.declaration_for_gang()]),
            _ => None,
        }
    }

    /// Loads or stores a cell of another iteration. The value goes through a variable, because the language lets one
    /// lane see another's store only in a later statement.
    fn neighbour_access(&mut self) -> Option<Vec<Stmt>> {
        let array = self.choose(|variable| matches!(variable.form, Form::Output { .. }))?;
        let Variable { ref cells, writable, .. } = self.program.variables[array];
        let (ty, cell) = (cells[0], self.random.usize(..cells.len()));
        let is_shared = self.chance(25);
        let place = if is_shared {
            Lvalue::new(array, Cell::Element(self.random.usize(..MOST_DISTANCE)), true)
        } else {
            let distance = self.pick(&[1, 1, 2, 4, 7, 8, 9, 16, MOST_DISTANCE]);
            Lvalue::new(array, Cell::Neighbour { distance, cell }, false)
        };
        let place = self.respelled(place);
        if !writable || self.chance(50) {
            let value = self.program.read(place);
            return Some(vec![Stmt::Declare(self.variable(Form::Scalar, vec![ty], is_shared, true), vec![value])]);
        }
        let value = self.expr(ty, is_shared, 1);
        let held = self.variable(Form::Scalar, vec![ty], is_shared, true);
        let store = Stmt::Assign(place, None, self.program.read(Lvalue::fixed(held, 0)));
        Some(vec![Stmt::Declare(held, vec![value]), store])
    }

    fn packed_access(&mut self) -> Option<Vec<Stmt>> {
        // An array has room for a whole gang after any start that `Cell::Run` gives.
        const { assert!(MOST_STRIDE * MOST_DISTANCE >= WIDEST_GANG) };
        let array = self.choose(|variable| variable.is_in_memory() && variable.cells[0] != Ty::Bool)?;
        let ty = self.program.element(array);
        let is_store = self.program.variables[array].writable && self.chance(75);
        let start = Lvalue::new(array, Cell::Run(Box::new(self.expr(Ty::Uint32, true, 1)), 0), true);
        let value = self.expr(ty, false, 1);
        let scalar = self.variable(Form::Scalar, vec![ty], false, true);
        let count = self.variable(Form::Scalar, vec![Ty::Int32], true, true);
        Some(vec![Stmt::Declare(scalar, vec![value]), Stmt::Packed { is_store, start, scalar, count }])
    }

    /// `foreach_active` or `foreach_unique`.
    fn serial_loop(&mut self, depth: u32) -> Stmt {
        let key_type = Some(self.ty()).filter(|ty| ty.is_integer()).unwrap_or(Ty::Int32);
        let key = self.chance(50).then(|| self.expr(key_type, false, 2));
        self.scoped(|this| {
            this.context =
                Context { can_break: false, can_return: false, is_all_on: false, is_unordered: true, ..this.context };
            this.context.can_continue = true;
            this.context.is_in_c_loop = false;
            let variable_type = if key.is_some() { key_type } else { Ty::Int64 };
            let variable = this.variable(Form::Scalar, vec![variable_type], true, false);
            if key.is_none() {
                this.context.lone_lane = Some(variable);
            }
            let mut body: Vec<Stmt> = this.assignment().into_iter().collect();
            if this.visible.contains(&SUMS) && this.chance(40) {
                let amount = this.expr(Ty::Uint32, false, 1);
                body.push(this.add_to_tally(amount));
            }
            body.extend(this.block(depth));
            match key {
                Some(key) => Stmt::ForeachUnique(variable, key, body),
                None => Stmt::ForeachActive(variable, body),
            }
        })
    }

    /// Adds every lane's amount to the last element of the checksums, which no iteration owns. The total does not
    /// depend on the order of such additions.
    pub(super) fn add_to_tally(&self, amount: Expr) -> Stmt {
        let tally = Lvalue::new(SUMS, Cell::Last, true);
        let total = Expr::new(Ty::Uint32, Kind::CrossLane(CrossLane::ReduceAdd, vec![amount]));
        Stmt::Assign(tally, Some(Operator::Add), total)
    }

    /// Makes something that runs in every lane, and so may use only what has a value in every lane.
    fn in_all_lanes<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        self.scoped(|this| {
            this.visible.retain(|&id| {
                let variable = &this.program.variables[id];
                let is_direct = !matches!(variable.form, Form::Pointer { .. } | Form::Reference);
                variable.form == Form::Input || is_direct && (variable.uniform || variable.fills_gang)
            });
            this.context = Context { has_biases: this.context.has_biases, is_all_on: true, ..Context::default() };
            make(this)
        })
    }

    pub(super) fn declaration_for_gang(&mut self) -> Stmt {
        let ty = self.ty();
        let value = self.in_all_lanes(|this| {
            let lane = Expr::new(Ty::Int32, Kind::CrossLane(CrossLane::ProgramIndex, Vec::new())).cast(ty);
            let operator = if ty.is_float() { Operator::Add } else { Operator::Xor };
            Expr::binary(operator, this.expr(ty, false, 1), lane)
        });
        let variable = self.variable(Form::Scalar, vec![ty], false, true);
        self.program.variables[variable].fills_gang = true;
        Stmt::DeclareForGang(variable, value)
    }

    fn unmasked(&mut self, depth: u32) -> Stmt {
        let outer = self.context;
        self.in_all_lanes(|this| {
            let mut body = Vec::new();
            for _ in 0..this.random.usize(..3) {
                body.extend(this.statement(depth));
            }
            body.extend(this.assignment());
            let exit = match (this.random.u8(..4), this.result) {
                (0, _) if outer.can_break => Some(Stmt::Break),
                (1 | 2, _) if outer.can_continue => Some(Stmt::Continue),
                (3, Some(ty)) if outer.can_return => Some(Stmt::Return(Argument::Value(this.leaf(ty, false, 0)))),
                _ => None,
            };
            Stmt::Unmasked(body, exit.map(|exit| (this.control(Ty::Bool).0, Box::new(exit))))
        })
    }
}
