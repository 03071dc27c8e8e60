//! The variables whose values a pass is about to change in lanes, or in bits, that nothing reads.
//!
//! ```text
//! while (x < limit) x = x * 2;        x = select m, (fmul x, 2), x      =>      x = fmul x, 2
//! ```
//!
//! If nothing reads `x` after the loop, its blend goes, and the lanes that have left the loop go on doubling. So does
//! all that is computed from it. A variable that might then be wrong in a lane of its own is optimised out. If it is
//! still right in the lanes that are on, those are shown under another name.

use crate::ir::debug::{Binding, Form, IS_BUILT, Points, Role, State, Term, TermData, can_recompute};
use crate::ir::{Cfg, Func, Op, Value};
use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;

/// How many operations back a value is followed, in search of those that the pass vouches for.
const MOST_DEPTH: u32 = 6;

/// What a pass says of some lanes of a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::opt) enum Verdict {
    /// They stay what they are.
    Right,
    /// They may change.
    Wrong,
    /// They stay what they are if its operands do.
    AsOperands,
}

/// The states that must change, each with its new bindings.
#[derive(Default)]
#[must_use]
pub(in crate::opt) struct StaleBindings(Vec<(State, Vec<Kept>)>);

struct Kept {
    binding: Binding,
    /// What its term becomes, if only some of its cells are left.
    cells: Option<TermData>,
}

/// Gives the verdict on a value, in the lanes of a mask or else in all.
type Verdicts<'a> = &'a dyn Fn(Value, Option<Value>) -> Verdict;

struct Checker<'a> {
    func: &'a Func,
    points: &'a Points,
    verdict: Verdicts<'a>,
    /// The values that may change in some lane.
    changing: EntitySet<Value>,
    known: FxHashMap<(Term, Option<Value>), bool>,
}

impl StaleBindings {
    /// `changed` are the values that the pass gives other operands or replaces. `verdict` is asked about those, and
    /// about the values that are computed from them.
    pub(in crate::opt) fn find(
        func: &Func,
        cfg: &Cfg,
        changed: impl IntoIterator<Item = Value>,
        verdict: impl Fn(Value, Option<Value>) -> Verdict,
    ) -> Self {
        let (true, Some(points)) = (IS_BUILT, func.points.as_deref()) else { return Self::default() };
        let changing = spread(func, cfg, changed, &verdict);
        if changing.is_empty() {
            return Self::default();
        }
        let mut checker = Checker { func, points, verdict: &verdict, changing, known: FxHashMap::default() };
        let mut changes = Vec::new();
        for state in points.states_in_use(func) {
            let (mask, old) =
                (points.mask_of(state).filter(|&mask| checker.is_right(mask, None)), points.bindings_of(state));
            if old.iter().any(|&binding| !checker.is_sound(binding)) {
                let mut kept = Vec::new();
                old.iter().for_each(|&binding| checker.keep_what_is_right(binding, mask, &mut kept));
                changes.push((state, kept));
            }
        }
        Self(changes)
    }

    pub(in crate::opt) fn apply(self, func: &mut Func) {
        let Some(points) = &mut func.points else { return };
        for (state, kept) in self.0 {
            let with_term = |Kept { binding, cells }| Binding {
                term: cells.map_or(binding.term, |it| points.terms.push(it)),
                ..binding
            };
            let bindings: Vec<Binding> = kept.into_iter().map(with_term).collect();
            points.states[state].bindings = points.add_bindings(bindings);
        }
    }
}

/// The values that are computed from changed ones, as far as the pass does not vouch for all their lanes.
fn spread(func: &Func, cfg: &Cfg, changed: impl IntoIterator<Item = Value>, verdict: Verdicts) -> EntitySet<Value> {
    let mut changing = EntitySet::new();
    let add = |changing: &mut EntitySet<Value>, value: Value| {
        !changing.contains(value) && verdict(value, None) != Verdict::Right && changing.insert(value)
    };
    let mut needs_another = false;
    for value in changed {
        needs_another |= add(&mut changing, value);
    }
    while std::mem::take(&mut needs_another) {
        for &block in cfg.order() {
            for inst in func.insts(block) {
                if let Some(result) = func.only_result(inst)
                    && func.each_arg(inst).any(|arg| changing.contains(arg))
                {
                    add(&mut changing, result);
                }
            }
            for edge in func.edges(block) {
                for (arg, param) in func.passed_along(edge) {
                    let is_new = changing.contains(arg) && add(&mut changing, param);
                    needs_another |= is_new && cfg.goes_back(func, edge);
                }
            }
        }
    }
    changing
}

impl Checker<'_> {
    /// The mask that a term is. `None` stands for all lanes, which is the safe guess.
    fn lanes(&mut self, mask: Option<Term>) -> Option<Value> {
        self.points.value_of(self.func, mask.filter(|&mask| self.is_right(mask, None))?)
    }

    fn is_sound(&mut self, binding: Binding) -> bool {
        let lanes = self.lanes(binding.lanes);
        self.is_right(binding.term, lanes) && binding.lanes.is_none_or(|mask| self.is_right(mask, None))
    }

    /// `mask` has the lanes that are on in the binding's state.
    fn keep_what_is_right(&mut self, mut binding: Binding, mask: Option<Term>, kept: &mut Vec<Kept>) {
        binding.lanes = binding.lanes.map(|lanes| if self.is_right(lanes, None) { lanes } else { Term::UNKNOWN });
        let (lanes, active) = (self.lanes(binding.lanes), self.lanes(mask));
        if self.is_right(binding.term, lanes) {
            return kept.push(Kept { binding, cells: None });
        }
        if let TermData::Composite(form @ Form::Cells { .. }, cells) = &self.points.terms[binding.term] {
            let right = cells.iter().copied().filter(|&cell| self.is_right(cell, lanes)).collect();
            kept.push(Kept { binding, cells: Some(TermData::Composite(*form, right)) });
        }
        let is_own_variable = binding.role == Role::Value && binding.frames_up == 0 && binding.lanes.is_some();
        if is_own_variable && active.is_some() && self.is_right(binding.term, active) {
            kept.push(Kept { binding: Binding { role: Role::ActiveLanes, lanes: mask, ..binding }, cells: None });
        }
    }

    fn is_right(&mut self, term: Term, lanes: Option<Value>) -> bool {
        if let Some(&known) = self.known.get(&(term, lanes)) {
            return known;
        }
        let is_right = match &self.points.terms[term] {
            &TermData::Value(value) => self.is_right_value(self.func.resolve(value), lanes, MOST_DEPTH),
            TermData::Composite(form, operands) => {
                let keeps_lanes = !matches!(form, Form::Operation(op, _) if !op.is_lanewise());
                operands.iter().all(|&operand| self.is_right(operand, lanes.filter(|_| keeps_lanes)))
            }
            TermData::Unknown | TermData::Constant(..) | TermData::Placeholder(_) => true,
        };
        self.known.insert((term, lanes), is_right);
        is_right
    }

    fn is_right_value(&self, value: Value, lanes: Option<Value>, depth: u32) -> bool {
        let func = self.func;
        if func.is_in_function(value) {
            if !self.changing.contains(value) {
                return true;
            }
            let has_as_many_lanes = |&mask: &Value| {
                !func.ty(value).is_vector() || func.ty(value).lane_count() == func.ty(mask).lane_count()
            };
            match (self.verdict)(value, lanes.filter(has_as_many_lanes)) {
                Verdict::Right => return true,
                Verdict::AsOperands if func.op_of(value).is_lanewise() => {}
                Verdict::AsOperands | Verdict::Wrong => return false,
            }
        } else if !can_recompute(func, value) {
            // It is a constant, or it is not shown anyway.
            return true;
        }
        let (op, args) = func.view(value);
        let lanes = lanes.filter(|_| op.is_lanewise() || op == Op::Splat);
        depth > 0 && args.into_iter().all(|arg| self.is_right_value(arg, lanes, depth - 1))
    }
}
