//! Gives instructions new points, at which their variables have other values.
//!
//! Points are shared, so none is changed. A state or a term that the rule leaves as it is stays the same one.

use super::{Binding, Call, Form, Id, PointLoc, Points, State, StateData, Term, TermData, can_recompute};
use crate::ir::{Func, Inst, SourceLoc, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// A term that is nested more deeply is given up.
const MOST_DEPTH: u32 = 10;
/// Each inlining copies all the frames inside it. So that a long chain of tiny functions takes linear time, code that
/// has this many frames counts as part of the call, and has none of its own.
const MOST_FRAMES: usize = 64;

pub(crate) enum Replacement {
    Same,
    By(TermData),
    /// Nothing stands for it, but perhaps for its operands.
    None,
}

/// How the variables change.
pub(crate) trait Rule {
    /// What takes the place of a value that is no constant.
    fn value(&mut self, _func: &Func, _points: &mut Points, _value: Value) -> Replacement {
        Replacement::Same
    }

    fn placeholder(&mut self, _number: usize) -> Replacement {
        Replacement::Same
    }

    /// Whether a binding goes on at all.
    fn keeps(&self, _binding: &Binding) -> bool {
        true
    }
}

/// One rule at work, with all that it has given so far.
pub(crate) struct Rewrite<'s, R> {
    pub(crate) rule: R,
    /// The function that the instructions were copied from, if that is another.
    callee: Option<&'s Func>,
    /// Where they were inlined.
    call: Option<Call>,
    /// For copies, which get ids of their own: the inlined calls that are not copied, as the copies lie inside them.
    enclosing_calls: Option<FxHashSet<Id>>,
    /// Whether the instructions may now run with no lane on.
    pub(crate) may_be_idle: bool,
    locs: FxHashMap<u32, SourceLoc>,
    states: FxHashMap<State, State>,
    terms: FxHashMap<Term, Term>,
    ids: FxHashMap<Id, Id>,
}

impl<'s, R: Rule> Rewrite<'s, R> {
    /// For instructions that stay what they are to the source.
    pub(crate) fn new(rule: R) -> Self {
        Self {
            rule,
            callee: None,
            call: None,
            enclosing_calls: None,
            may_be_idle: false,
            locs: FxHashMap::default(),
            states: FxHashMap::default(),
            terms: FxHashMap::default(),
            ids: FxHashMap::default(),
        }
    }

    /// For instructions that are copies of others in their function.
    pub(crate) fn for_copies(rule: R, func: &Func, copies: &[Inst]) -> Self {
        Self { enclosing_calls: Some(enclosing_calls(func, copies)), ..Self::new(rule) }
    }

    /// For instructions that are copies of a callee's, and still have its source locations.
    pub(crate) fn for_inlined(rule: R, callee: &'s Func, call: Option<Call>) -> Self {
        Self { callee: Some(callee), call, enclosing_calls: Some(FxHashSet::default()), ..Self::new(rule) }
    }

    /// Forgets what the rule has given, as it will give other answers from now on.
    pub(crate) fn restart(&mut self) {
        // Clearing a map takes time in its capacity, which one large block may have made large.
        (self.locs, self.states, self.terms) = Default::default();
    }

    pub(crate) fn apply(&mut self, func: &mut Func, inst: Inst) {
        let old = func.loc(inst);
        if let Some(&known) = self.locs.get(&old.bits()) {
            return func.set_loc(inst, known);
        }
        let Some(mut points) = func.take_points() else { return };
        let new = self.loc(self.callee.unwrap_or(func), &mut points, old);
        self.locs.insert(old.bits(), new);
        func.set_loc(inst, new);
        func.points = Some(points);
    }

    fn loc(&mut self, func: &Func, points: &mut Points, old: SourceLoc) -> SourceLoc {
        let Some((position, state)) = self.source(points).point(old) else { return old };
        if let Some(call) = self.call
            && self.source(points).frames(state).count() >= MOST_FRAMES
        {
            return points.add_point_like(old.hiding_memory(), call.position, call.state);
        }
        let new_state = self.state(func, points, state);
        if new_state == state && self.callee.is_none() { old } else { points.add_point_like(old, position, new_state) }
    }

    /// The table that the old points are in.
    fn source<'p>(&self, points: &'p Points) -> &'p Points
    where
        's: 'p,
    {
        self.callee.and_then(|callee| callee.points.as_deref()).unwrap_or(points)
    }

    fn id(&mut self, points: &mut Points, old: Id) -> Id {
        if self.enclosing_calls.is_none() { old } else { *self.ids.entry(old).or_insert_with(|| points.new_id()) }
    }

    fn state(&mut self, func: &Func, points: &mut Points, state: State) -> State {
        if let Some(&known) = self.states.get(&state) {
            return known;
        }
        let old = self.source(points).states[state].clone();
        let caller = match old.caller {
            Some(call) if self.enclosing_calls.as_ref().is_some_and(|calls| calls.contains(&call.id)) => Some(call),
            Some(call) => {
                Some(Call { state: self.state(func, points, call.state), id: self.id(points, call.id), ..call })
            }
            None => self.call,
        };
        let mut bindings: SmallVec<[Binding; 32]> = SmallVec::new();
        for position in old.bindings.clone() {
            let binding = self.source(points).bindings[position as usize];
            bindings.extend(self.binding(func, points, binding));
        }
        let has_same_bindings = self.callee.is_none() && points.bindings_of(state) == &bindings[..];
        let may_be_idle = old.may_be_idle || self.may_be_idle;
        let is_same = has_same_bindings && caller == old.caller && may_be_idle == old.may_be_idle;
        let new = if is_same && self.enclosing_calls.is_none() {
            state
        } else {
            let data = StateData {
                caller,
                may_be_idle,
                statement: old.statement.map(|id| self.id(points, id)),
                copy: self.id(points, old.copy),
                bindings: if has_same_bindings { old.bindings } else { points.add_bindings(bindings) },
                ..old
            };
            points.states.push(data)
        };
        self.states.insert(state, new);
        new
    }

    fn binding(&mut self, func: &Func, points: &mut Points, old: Binding) -> Option<Binding> {
        let term = if self.rule.keeps(&old) { self.term(func, points, old.term, MOST_DEPTH) } else { Term::UNKNOWN };
        (term != Term::UNKNOWN).then(|| Binding {
            term,
            lanes: old.lanes.map(|lanes| self.term(func, points, lanes, MOST_DEPTH)),
            ..old
        })
    }

    fn term(&mut self, func: &Func, points: &mut Points, term: Term, depth: u32) -> Term {
        if let Some(&known) = self.terms.get(&term) {
            return known;
        }
        let old = self.source(points).terms[term].clone();
        let replacement = match &old {
            _ if depth == 0 => Replacement::None,
            TermData::Unknown => Replacement::None,
            TermData::Constant(..) => Replacement::Same,
            &TermData::Value(value) => self.value(func, points, value, depth),
            &TermData::Placeholder(number) => self.rule.placeholder(number),
            TermData::Composite(form, operands) => {
                let mut new: SmallVec<_> =
                    operands.iter().map(|&operand| self.term(func, points, operand, depth - 1)).collect();
                if matches!(form, Form::Cells { .. }) {
                    new.retain(|cell| *cell != Term::UNKNOWN);
                }
                if new.is_empty() || new.contains(&Term::UNKNOWN) {
                    Replacement::None
                } else if new == *operands && self.callee.is_none() {
                    Replacement::Same
                } else {
                    Replacement::By(TermData::Composite(*form, new))
                }
            }
        };
        let new = match replacement {
            Replacement::Same if self.callee.is_none() => term,
            Replacement::Same => points.terms.push(old),
            Replacement::By(data) => points.terms.push(data),
            Replacement::None => Term::UNKNOWN,
        };
        self.terms.insert(term, new);
        new
    }

    fn value(&mut self, func: &Func, points: &mut Points, value: Value, depth: u32) -> Replacement {
        let Some(value) = self.source(points).resolve(func, value) else { return Replacement::None };
        if func.is_constant(value) {
            let constant = self.callee.and_then(|callee| TermData::constant(callee, value));
            return constant.map_or(Replacement::Same, Replacement::By);
        }
        let is_deleted = !func.is_in_function(value);
        match if is_deleted { Replacement::None } else { self.rule.value(func, points, value) } {
            Replacement::None => {}
            replacement => return replacement,
        }
        let Some(inst) = func.def(value).filter(|_| depth > 1 && can_recompute(func, value)) else {
            return Replacement::None;
        };
        let mut operands = SmallVec::new();
        for &arg in func.stored_args(inst) {
            operands.push(match self.value(func, points, arg, depth / 2 + depth / 4) {
                Replacement::None => return Replacement::None,
                Replacement::Same => points.terms.push(TermData::Value(arg)),
                Replacement::By(data) => points.terms.push(data),
            });
        }
        Replacement::By(TermData::Composite(Form::Operation(func.op(inst).wrapping(), func.ty(value)), operands))
    }
}

/// The inlined calls that all of these instructions lie inside.
fn enclosing_calls(func: &Func, insts: &[Inst]) -> FxHashSet<Id> {
    let Some(points) = &func.points else { return FxHashSet::default() };
    let (mut common, mut last_state): (Option<Vec<Id>>, _) = (None, None);
    for (_, state) in insts.iter().filter_map(|&inst| points.point(func.loc(inst))) {
        if last_state.replace(state) == Some(state) {
            continue;
        }
        let own: Vec<Id> = points.frames(state).filter_map(|state| Some(points.states[state].caller?.id)).collect();
        common.get_or_insert_with(|| own.clone()).retain(|id| own.contains(id));
    }
    common.into_iter().flatten().collect()
}
