//! The points of one function, and the state that the program has at each.

use super::{IS_BUILT, Scope, Term, TermData, Variable};
use crate::ir::{Func, Inst, SourceLoc, Value};
use cranelift_entity::{EntitySet, PrimaryMap, entity_impl};
use rustc_hash::FxHashSet;
use std::ops::Range;

/// A source location with this bit holds the number of a point, and not a position in the source.
const NAMES_POINT: u32 = 1 << 31;
const IS_MOVED: u32 = 1 << 30;
const HIDES_MEMORY: u32 = 1 << 29;
const POINT_NUMBER: u32 = HIDES_MEMORY - 1;

/// What a source location that names a point says besides. Any other location stays as it is.
pub(crate) trait PointLoc: Copy {
    /// For an instruction that no longer runs just when its statement does. No breakpoint goes there, and it
    /// shows only the function's arguments.
    fn moved(self) -> Self;
    /// For an instruction at which memory may lack an earlier store, or have a later one.
    fn hiding_memory(self) -> Self;
    fn is_moved(self) -> bool;
    fn hides_memory(self) -> bool;
}

fn point_number(loc: SourceLoc) -> Option<usize> {
    (!loc.is_default() && loc.bits() & NAMES_POINT != 0).then_some((loc.bits() & POINT_NUMBER) as usize)
}

fn with_flags(loc: SourceLoc, flags: u32) -> SourceLoc {
    if point_number(loc).is_some() { SourceLoc::new(loc.bits() | flags) } else { loc }
}

impl PointLoc for SourceLoc {
    fn moved(self) -> Self {
        with_flags(self, IS_MOVED | HIDES_MEMORY)
    }

    fn hiding_memory(self) -> Self {
        with_flags(self, HIDES_MEMORY)
    }

    fn is_moved(self) -> bool {
        point_number(self).is_some() && self.bits() & IS_MOVED != 0
    }

    fn hides_memory(self) -> bool {
        point_number(self).is_some() && self.bits() & HIDES_MEMORY != 0
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct State(u32);
entity_impl!(State, "state");

/// Tells the copies of a statement, of a stretch of code or of an inlined call apart, within one function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Id(u32);

#[derive(Clone)]
pub(crate) struct StateData {
    pub(crate) scope: Scope,
    /// The call that this code was inlined at.
    pub(crate) caller: Option<Call>,
    /// `None` between statements, as in the code that goes from one arm of an `if` to the other.
    pub(crate) statement: Option<Id>,
    /// Where the statement begins, or the construct that the code between statements belongs to.
    pub(crate) position: SourceLoc,
    /// Which copy of its scope's code this is.
    pub(crate) copy: Id,
    /// Whether it may be reached with no lane on. Its variables then mean something only beside the mask.
    pub(crate) may_be_idle: bool,
    /// A run of [`Points::bindings`].
    pub(crate) bindings: Range<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Call {
    pub(crate) state: State,
    pub(crate) position: SourceLoc,
    pub(crate) id: Id,
}

/// What a variable holds in some state.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Binding {
    pub(crate) variable: Variable,
    pub(crate) role: Role,
    /// How many inlined calls further out the variable is. The caller's own binding of it then shows nothing.
    pub(crate) frames_up: u16,
    pub(crate) term: Term,
    /// The mask of the lanes that must be right: those that were on at the declaration. A uniform variable has none.
    pub(crate) lanes: Option<Term>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    /// The term is the variable's value.
    Value,
    /// The term has the variable's value only in the lanes that are on.
    ActiveLanes,
    /// The variable is a pointer or a reference to something that has left memory, and the term is that thing.
    Target,
    /// The term is the mask of the lanes that are on.
    Mask,
}

#[derive(Clone)]
pub(crate) struct Points {
    /// The function of the source that this is, or that this is an entry of.
    pub(crate) function: Option<Scope>,
    /// Whether this only passes its arguments on. The function that it calls then takes over its frame if it is inlined.
    pub(crate) is_entry: bool,
    /// The point of the prologue.
    pub(crate) start: SourceLoc,
    points: Vec<(SourceLoc, State)>,
    pub(crate) states: PrimaryMap<State, StateData>,
    pub(crate) bindings: Vec<Binding>,
    pub(crate) terms: PrimaryMap<Term, TermData>,
    /// Values that no term may be taken for any more.
    pub(super) lost: FxHashSet<Value>,
    id_count: u32,
}

impl Default for Points {
    fn default() -> Self {
        Self {
            function: None,
            is_entry: false,
            start: SourceLoc::default(),
            points: Vec::new(),
            states: PrimaryMap::new(),
            bindings: Vec::new(),
            terms: PrimaryMap::from_iter([TermData::Unknown]),
            lost: FxHashSet::default(),
            id_count: 0,
        }
    }
}

impl Points {
    pub(crate) fn new_id(&mut self) -> Id {
        self.id_count += 1;
        Id(self.id_count)
    }

    pub(crate) fn add_bindings(&mut self, bindings: impl IntoIterator<Item = Binding>) -> Range<u32> {
        let first = self.bindings.len() as u32;
        self.bindings.extend(bindings);
        first..self.bindings.len() as u32
    }

    pub(crate) fn bindings_of(&self, state: State) -> &[Binding] {
        let run = &self.states[state].bindings;
        &self.bindings[run.start as usize..run.end as usize]
    }

    /// The term for the lanes that are on in a state.
    pub(crate) fn mask_of(&self, state: State) -> Option<Term> {
        self.bindings_of(state).iter().find(|binding| binding.role == Role::Mask).map(|binding| binding.term)
    }

    /// Gives the source location that names the new point.
    pub(crate) fn add_point(&mut self, position: SourceLoc, state: State) -> SourceLoc {
        self.points.push((position, state));
        SourceLoc::new(NAMES_POINT | (self.points.len() - 1) as u32)
    }

    /// The position and the state of the point that a source location names.
    pub(crate) fn point(&self, loc: SourceLoc) -> Option<(SourceLoc, State)> {
        Some(self.points[point_number(loc)?])
    }

    /// A source location for this position and state, which is moved or hides memory if `old` does.
    pub(crate) fn add_point_like(&mut self, old: SourceLoc, position: SourceLoc, state: State) -> SourceLoc {
        with_flags(self.add_point(position, state), old.bits() & (IS_MOVED | HIDES_MEMORY))
    }

    /// A state, and then those of its callers from the innermost outwards.
    pub(crate) fn frames(&self, state: State) -> impl Iterator<Item = State> + '_ {
        std::iter::successors(Some(state), |&state| Some(self.states[state].caller?.state))
    }

    /// The states of a function's instructions and of their callers, each once.
    pub(crate) fn states_in_use(&self, func: &Func) -> Vec<State> {
        let (mut seen, mut states) = (EntitySet::new(), Vec::new());
        for loc in func.each_inst().map(|inst| func.loc(inst)).chain([self.start]) {
            if let Some((_, state)) = self.point(loc) {
                states.extend(self.frames(state).take_while(|&state| seen.insert(state)));
            }
        }
        states
    }
}

impl Func {
    #[inline]
    pub(crate) fn has_points(&self) -> bool {
        IS_BUILT && self.points.is_some()
    }

    #[inline]
    pub(crate) fn take_points(&mut self) -> Option<Box<Points>> {
        if IS_BUILT { self.points.take() } else { None }
    }

    /// The position in the source of one of this function's source locations, whether or not that names a point.
    pub(crate) fn position(&self, loc: SourceLoc) -> SourceLoc {
        self.points.as_ref().and_then(|points| points.point(loc)).map_or(loc, |(position, _)| position)
    }

    /// Says that a value is no longer what the variables that are bound to it hold.
    pub(crate) fn lose_for_debugger(&mut self, value: Value) {
        if let Some(points) = &mut self.points {
            points.lost.insert(value);
        }
    }

    /// Says that a store is about to be dropped, or to be made later in its block, at `last`.
    pub(crate) fn hide_memory_between(&mut self, store: Inst, last: Inst) {
        if !self.has_points() {
            return;
        }
        let mut next = Some(store);
        while let Some(inst) = next {
            self.set_loc(inst, self.loc(inst).hiding_memory());
            next = if inst == last { None } else { self.next_inst(inst) };
        }
    }
}
