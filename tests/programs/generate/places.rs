//! Cells of variables, and the roundabout ways to reach them.

use super::Generator;
use crate::number::Ty;
use crate::print::{CANCELLING_INDICES, INDIRECT_ELEMENTS};
use crate::program::{Cell, Form, INDEX, Id, Lvalue, MOST_STRIDE, Variable, View};

impl Generator<'_> {
    /// A place in any variable, and most often in one that has a cell of the preferred type.
    pub(super) fn readable_place(&mut self, preferred: Ty, uniform: bool, depth: u32) -> Option<Lvalue> {
        let is_allowed = |variable: &Variable| !uniform || variable.uniform || variable.form == Form::Input;
        let mut variable = None;
        if self.chance(75) {
            variable = self.choose(|variable| is_allowed(variable) && variable.cells.contains(&preferred));
        }
        let variable = variable.or_else(|| self.choose(is_allowed))?;
        Some(self.place_in(variable, uniform, depth, false))
    }

    pub(super) fn writable_place(&mut self) -> Option<Lvalue> {
        let variable = self.choose_writable(|_| true)?;
        Some(self.place_in(variable, self.program.variables[variable].uniform, 2, true))
    }

    /// `uniform` asks for a place whose value is uniform, and `depth` limits the expression in its index.
    pub(super) fn place_in(&mut self, id: Id, uniform: bool, depth: u32, is_written: bool) -> Lvalue {
        let variable = &self.program.variables[id];
        let (form, fixed) = (variable.form, self.random.usize(..variable.cells.len()));
        let is_output = matches!(form, Form::Output { .. });
        let is_indexed = is_output || matches!(form, Form::Array | Form::ShortVector);
        let mut place = if form == Form::Input {
            self.place_in_input(id, uniform, depth)
        } else if is_indexed && depth > 0 && self.chance(40) {
            let uniform = uniform || self.chance(30);
            let index = self.expr(Ty::Uint32, uniform, depth - 1);
            Lvalue::new(id, Cell::Computed(Box::new(index)), uniform && !is_output)
        } else {
            Lvalue::new(id, Cell::Fixed(fixed), !is_output)
        };
        if self.features.pointer_casts && self.chance(20) {
            place.view = self.view(&place, is_written);
        }
        self.respelled(place)
    }

    fn place_in_input(&mut self, input: Id, uniform: bool, depth: u32) -> Lvalue {
        let offset = self.random.usize(..MOST_STRIDE);
        if depth > 0 && self.chance(40) {
            let start = self.expr(Ty::Uint32, uniform, depth - 1);
            return Lvalue::new(input, Cell::Run(Box::new(start), offset), uniform);
        }
        if !uniform && self.visible.contains(&INDEX) {
            let stride = self.random.usize(..=MOST_STRIDE);
            return Lvalue::new(input, Cell::Strided { stride, offset }, false);
        }
        if !uniform && self.features.cross_lane {
            return Lvalue::new(input, Cell::OfLane { offset }, false);
        }
        Lvalue::new(input, Cell::Element(offset), true)
    }

    /// Another type to see a cell as. No view shows the bits of a computed float, which a NaN leaves open.
    fn view(&mut self, place: &Lvalue, is_written: bool) -> Option<View> {
        let (stored, ty) = (self.program.stored_type(place), self.pick(&Ty::ALL));
        let variable = &self.program.variables[place.variable];
        let has_own_memory =
            variable.is_in_memory() || matches!(variable.form, Form::Scalar | Form::Array | Form::Struct);
        let has_known_bits = stored.is_integer() || variable.form == Form::Input;
        // The lanes of a varying variable lie side by side, so only a type of the same size lines up with them.
        let is_uniform_data = variable.is_in_memory() || variable.uniform;
        let fits = ty.bytes() == stored.bytes() || is_uniform_data && ty.bytes() < stored.bytes();
        let is_allowed = ty.is_integer() || ty.is_float() && !is_written;
        if !(has_own_memory && has_known_bits && fits && is_allowed) {
            return None;
        }
        Some(View { ty, part: self.random.usize(..stored.bytes() / ty.bytes()) })
    }

    /// The same place, perhaps written with large constants or through other pointers.
    pub(super) fn respelled(&mut self, mut place: Lvalue) -> Lvalue {
        let variable = &self.program.variables[place.variable];
        let is_in_memory = variable.is_in_memory();
        let is_array = is_in_memory || variable.form == Form::Array;
        if self.features.large_constants && self.context.has_biases && is_array && self.chance(40) {
            place.spelling.index = Some(self.pick(CANCELLING_INDICES));
        }
        if self.features.pointer_casts && is_in_memory && self.chance(40) {
            let other = self.choose(Variable::is_in_memory).unwrap_or(place.variable);
            place.spelling.element = Some((self.pick(INDIRECT_ELEMENTS), other));
        }
        place
    }
}
