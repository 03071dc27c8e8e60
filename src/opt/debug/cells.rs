//! The variables whose stack slots leave memory.
//!
//! From then on such a variable is the values of its slot's cells. An inlined function may change its caller's variable
//! through a pointer, so the new binding goes in the innermost state.
//!
//! ```text
//! store v1, ss0;  store v2, ss0+4      p is at ss0      =>      p is v1 at byte 0, and v2 at byte 4
//! ```

use crate::ir::debug::{Binding, Form, Points, Role, State, StateData, Term, TermData};
use crate::ir::{Func, Inst, Op, StackSlot, Value};
use crate::opt::ssa::Current;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How many cells of one slot are shown, and how many variables with cells in one state.
const MOST_CELLS: usize = 128;
const MOST_VARIABLES: usize = 64;
/// How many additions are followed back to the address of a slot.
const MOST_DEPTH: u32 = 4;

/// Some bytes of a slot, which are now a variable of the SSA construction.
#[derive(Clone)]
pub(in crate::opt) struct Cell {
    pub(in crate::opt) variable: usize,
    pub(in crate::opt) start: u32,
    pub(in crate::opt) bytes: u32,
}

/// A binding of something that is in a slot which leaves memory.
#[derive(Clone, Copy)]
struct InSlot {
    binding: Binding,
    slot: StackSlot,
    start: i64,
}

#[derive(Default)]
pub(in crate::opt) struct Cells {
    of_slots: SecondaryMap<StackSlot, Vec<Cell>>,
    /// For a state, with those of its callers.
    in_slots: FxHashMap<State, Vec<InSlot>>,
    /// The new state for each old one that the current block has had.
    states: FxHashMap<State, State>,
    /// For a variable of the construction, the last value that it was seen with, and its term as a cell.
    cell_terms: FxHashMap<usize, (Value, Term)>,
    /// The last term for a slot's bytes from some start on.
    contents: FxHashMap<(StackSlot, i64), Term>,
}

impl Cells {
    /// Adds a cell of the slot that an instruction accesses.
    pub(in crate::opt) fn add(&mut self, func: &Func, access: Inst, cell: Cell) {
        if let Some(Op::StackAddr(slot)) = func.access(access).map(|access| func.op_of(access.address))
            && self.of_slots[slot].len() < MOST_CELLS
        {
            self.of_slots[slot].push(cell);
        }
    }

    /// Follows the walk that finds the cells' values. A statement keeps the values that it begins with in a block.
    pub(in crate::opt) fn observe(&mut self, func: &mut Func, inst: Inst, current: &Current) {
        let Some(mut points) = func.take_points() else { return };
        if current.is_at_block_start {
            self.states = FxHashMap::default();
        }
        let loc = func.loc(inst);
        if let Some((position, state)) = points.point(loc) {
            let new = match self.states.get(&state) {
                Some(&known) => known,
                None => self.with_cells(func, &mut points, state, current),
            };
            self.states.insert(state, new);
            if new != state {
                func.set_loc(inst, points.add_point_like(loc, position, new));
            }
        }
        func.points = Some(points);
    }

    fn with_cells(&mut self, func: &Func, points: &mut Points, state: State, current: &Current) -> State {
        let in_slots = self.find_in_slots(func, points, state);
        if in_slots.is_empty() {
            return state;
        }
        let is_replaced = |old: &Binding| {
            in_slots.iter().any(|new| (new.binding.variable, new.binding.frames_up) == (old.variable, old.frames_up))
        };
        let mut bindings: Vec<Binding> =
            points.bindings_of(state).iter().copied().filter(|old| !is_replaced(old)).collect();
        for InSlot { binding, slot, start } in in_slots {
            bindings.push(Binding { term: self.contents(points, slot, start, current), ..binding });
        }
        let data = StateData { bindings: points.add_bindings(bindings), ..points.states[state].clone() };
        points.states.push(data)
    }

    fn find_in_slots(&mut self, func: &Func, points: &Points, state: State) -> Vec<InSlot> {
        if let Some(known) = self.in_slots.get(&state) {
            return known.clone();
        }
        let mut found = Vec::new();
        for &binding in points.bindings_of(state).iter().filter(|binding| binding.role == Role::Value) {
            let (address, binding) = match &points.terms[binding.term] {
                TermData::Composite(Form::Memory, address) => (address[0], binding),
                // What a pointer leads to may have been declared under any mask.
                _ => (binding.term, Binding { role: Role::Target, lanes: Some(Term::UNKNOWN), ..binding }),
            };
            if let Some((slot, start)) = slot_of_term(func, points, address, MOST_DEPTH)
                && !self.of_slots[slot].is_empty()
            {
                found.push(InSlot { binding, slot, start });
            }
        }
        if let Some(call) = points.states[state].caller {
            for mut outer in self.find_in_slots(func, points, call.state) {
                outer.binding.frames_up += 1;
                found.push(outer);
            }
        }
        found.truncate(MOST_VARIABLES);
        adopt_lanes_of_targets(&mut found);
        self.in_slots.insert(state, found.clone());
        found
    }

    /// The term for what a slot holds now, from some byte on.
    fn contents(&mut self, points: &mut Points, slot: StackSlot, start: i64, current: &Current) -> Term {
        let mut cells = SmallVec::new();
        for cell in self.of_slots[slot].iter().filter(|cell| i64::from(cell.start + cell.bytes) > start) {
            let Some(value) = current.known_value(cell.variable) else { continue };
            let known = self.cell_terms.get(&cell.variable).filter(|&&(old, _)| old == value);
            let term = known.map(|&(_, term)| term).unwrap_or_else(|| {
                let (form, whole) = (Form::Cell { start: cell.start, bytes: cell.bytes }, TermData::Value(value));
                let whole = points.terms.push(whole);
                points.terms.push(TermData::of(form, whole))
            });
            self.cell_terms.insert(cell.variable, (value, term));
            cells.push(term);
        }
        let last = self.contents.entry((slot, start)).or_insert(Term::UNKNOWN);
        if !matches!(&points.terms[*last], TermData::Composite(_, old) if *old == cells) {
            *last = points.terms.push(TermData::Composite(Form::Cells { start }, cells));
        }
        *last
    }
}

/// Gives each pointer the lanes of the variable that it points into, if that is among them.
fn adopt_lanes_of_targets(found: &mut [InSlot]) {
    for position in 0..found.len() {
        let InSlot { binding, slot, .. } = found[position];
        let variable = found.iter().find(|other| other.slot == slot && other.binding.role == Role::Value);
        if let Some(variable) = variable.filter(|_| binding.role == Role::Target) {
            found[position].binding.lanes = variable.binding.lanes;
        }
    }
}

/// The slot that a term is an address in, with the offset.
fn slot_of_term(func: &Func, points: &Points, term: Term, depth: u32) -> Option<(StackSlot, i64)> {
    match &points.terms[term] {
        &TermData::Value(value) => slot_of_value(func, points.resolve(func, value)?, depth),
        TermData::Composite(Form::Operation(Op::Add, _), operands) if depth > 0 => {
            let bytes = match &points.terms[operands[1]] {
                TermData::Constant(_, lanes) => lanes[0],
                &TermData::Value(value) => func.constant_of(value)?,
                _ => return None,
            };
            let (slot, start) = slot_of_term(func, points, operands[0], depth - 1)?;
            Some((slot, start.checked_add(bytes as i64).filter(|&start| start >= 0)?))
        }
        _ => None,
    }
}

fn slot_of_value(func: &Func, value: Value, depth: u32) -> Option<(StackSlot, i64)> {
    match func.op_of(value).wrapping() {
        Op::StackAddr(slot) => Some((slot, 0)),
        Op::Add if depth > 0 => {
            let [base, bytes] = func.operands(func.def(value)?);
            let (bytes, (slot, start)) = (func.constant_of(bytes)?, slot_of_value(func, base, depth - 1)?);
            Some((slot, start.checked_add(bytes as i64).filter(|&start| start >= 0)?))
        }
        _ => None,
    }
}
