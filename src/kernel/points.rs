//! Gives a function's instructions their [points](crate::ir::debug), for `-g`.
//!
//! The client notes which variables are in scope as each statement begins. To read a [`Variable`] could give a block a
//! parameter, and so change the code. So the notes are kept until the function is whole, and the values are then found
//! among those that it has anyway.

use super::{Kernel, Variable};
use crate::ir::debug::{self, Binding, Form, PointLoc, Points, Role, Scope, State, StateData, Term, TermData};
use crate::ir::{Block, Conv, Func, Inst, Op, SourceLoc, Value};
use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;

/// How a function keeps a variable of the source.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Holder {
    Value(Value),
    Variable(Variable),
    /// The memory at an address.
    Memory(Value),
    /// The memory at an address, which is itself in memory at this one.
    Indirect(Value),
}

/// A variable of the source that is in scope.
#[derive(Clone, Copy)]
pub(crate) struct Visible {
    pub(crate) variable: debug::Variable,
    pub(crate) role: Role,
    pub(crate) holder: Holder,
    /// The mask at its declaration, if it has lanes.
    pub(crate) lanes: Option<Value>,
}

/// Where in the source the instructions that follow are.
#[derive(Clone, Copy)]
pub(crate) struct Stretch {
    pub(crate) scope: Scope,
    pub(crate) position: SourceLoc,
    /// Whether they are a statement, and not the code between two.
    pub(crate) is_statement: bool,
}

struct Note {
    stretch: Stretch,
    /// The number of its first instruction, and the block that it begins in.
    first_number: usize,
    block: Block,
    /// Each with the value that its [`Variable`] had been given in that block by then.
    visible: Vec<(Visible, Option<Value>)>,
}

pub(super) struct Notes {
    points: Points,
    notes: Vec<Note>,
}

impl Kernel<'_> {
    /// Starts to take notes on a function of the source, or on an entry of it. It must be the first thing to be built.
    pub(crate) fn describe(&mut self, function: Scope, is_entry: bool) {
        let mut points = Points::default();
        (points.function, points.is_entry) = (Some(function), is_entry);
        self.notes = Some(Box::new(Notes { points, notes: Vec::new() }));
        self.variables.remember_params();
    }

    /// Says where the instructions from here on are. The first note also serves those before it.
    pub(crate) fn note(&mut self, stretch: Stretch, visible: impl Iterator<Item = Visible>) {
        let visible = visible.map(|visible| self.with_value(visible)).collect();
        let note = Note { stretch, first_number: self.func.number_limit(), block: self.current, visible };
        self.notes.as_mut().expect("the function is described").notes.push(note);
    }

    /// Adds a variable to the last note.
    pub(crate) fn note_also(&mut self, visible: Visible) {
        let visible = self.with_value(visible);
        if let Some(note) = self.notes.as_mut().and_then(|notes| notes.notes.last_mut()) {
            note.visible.push(visible);
        }
    }

    fn with_value(&self, visible: Visible) -> (Visible, Option<Value>) {
        let Holder::Variable(variable) = visible.holder else { return (visible, None) };
        match self.slots[variable] {
            Some((address, _)) => (Visible { holder: Holder::Memory(address), ..visible }, None),
            None => (visible, self.variables.value_in(variable, self.current)),
        }
    }

    /// Turns the notes into points, once every block has been sealed.
    pub(super) fn attach_points(&mut self) {
        let Some(Notes { points, notes }) = self.notes.take().map(|notes| *notes) else { return };
        let mut maker = PointMaker { points, terms: FxHashMap::default(), at_entries: FxHashMap::default() };
        for (position, note) in notes.iter().enumerate() {
            let end = notes.get(position + 1).map_or(self.func.number_limit(), |next| next.first_number);
            maker.attach(self, note, if position == 0 { 0 } else { note.first_number }..end);
        }
        if let Some(first) = notes.first() {
            let state = maker.state(self, first, first.block, None);
            maker.points.start = maker.points.add_point(first.stretch.position, state).hiding_memory();
        }
        self.func.points = Some(Box::new(maker.points));
    }
}

struct PointMaker {
    points: Points,
    terms: FxHashMap<Holder, Term>,
    /// For each variable that has been asked for, its value at the start of each block.
    at_entries: FxHashMap<Variable, SecondaryMap<Block, Option<Value>>>,
}

impl PointMaker {
    /// Gives points to the instructions with these numbers. Each block that they lie in has a state of its own.
    fn attach(&mut self, kernel: &mut Kernel, note: &Note, numbers: std::ops::Range<usize>) {
        let statement = note.stretch.is_statement.then(|| self.points.new_id());
        let mut last: Option<(Block, State)> = None;
        let mut last_point: Option<(SourceLoc, SourceLoc)> = None;
        for inst in numbers.map(Inst::new) {
            let Some(block) = placed_block(kernel.func, inst) else { continue };
            let state = match last {
                Some((same, state)) if same == block => state,
                _ => {
                    last_point = None;
                    self.state(kernel, note, block, statement)
                }
            };
            let position = kernel.func.loc(inst);
            let loc = match last_point {
                Some((same, loc)) if same == position => loc,
                _ => self.points.add_point(position, state),
            };
            (last, last_point) = (Some((block, state)), Some((position, loc)));
            // In the prologue, the parameters may not have reached their memory yet.
            let hides_memory = inst.index() < note.first_number || may_delay_stores(kernel.func, inst);
            kernel.func.set_loc(inst, if hides_memory { loc.hiding_memory() } else { loc });
        }
    }

    fn state(&mut self, kernel: &Kernel, note: &Note, block: Block, statement: Option<debug::Id>) -> State {
        let mut bindings = Vec::with_capacity(note.visible.len());
        for &(Visible { variable, role, mut holder, lanes }, value) in &note.visible {
            if let Holder::Variable(own) = holder {
                let at_entry = || {
                    self.at_entries.entry(own).or_insert_with(|| kernel.variables.at_entries(kernel.func, own))[block]
                };
                let Some(value) = value.filter(|_| block == note.block).or_else(at_entry) else { continue };
                holder = Holder::Value(value);
            }
            let lanes = lanes.map(|mask| self.term(Holder::Value(mask)));
            bindings.push(Binding { variable, role, frames_up: 0, term: self.term(holder), lanes });
        }
        let Stretch { scope, position, .. } = note.stretch;
        let bindings = self.points.add_bindings(bindings);
        self.points.states.push(StateData {
            scope,
            caller: None,
            statement,
            position,
            copy: Default::default(),
            may_be_idle: false,
            bindings,
        })
    }

    fn term(&mut self, holder: Holder) -> Term {
        if let Some(&known) = self.terms.get(&holder) {
            return known;
        }
        let data = match holder {
            Holder::Value(value) => TermData::Value(value),
            Holder::Memory(address) => TermData::of(Form::Memory, self.term(Holder::Value(address))),
            Holder::Indirect(address) => TermData::of(Form::Memory, self.term(Holder::Memory(address))),
            Holder::Variable(_) => unreachable!("its value has been looked up"),
        };
        let term = self.points.terms.push(data);
        self.terms.insert(holder, term);
        term
    }
}

/// The block of an instruction that has a place in the source. A parameter has none, and neither has a constant.
fn placed_block(func: &Func, inst: Inst) -> Option<Block> {
    func.block_of(inst).filter(|_| !func.loc(inst).is_default())
}

/// An optimised callee may keep its caller's variable in a register for a while, if it has been given the address.
fn may_delay_stores(func: &Func, inst: Inst) -> bool {
    matches!(func.op(inst), Op::Call(_, Conv::Lanes) | Op::CallIndirect(Conv::Lanes))
}
