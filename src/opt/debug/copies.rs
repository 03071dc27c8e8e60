//! The variables in copies of code, and after them.

use crate::ir::debug::{Binding, Call, Form, PointLoc, Points, Replacement, Rewrite, Rule, TermData};
use crate::ir::{Block, Func, Inst, Op, SourceLoc, Value};
use crate::opt::ssa::Current;
use cranelift_entity::SecondaryMap;

/// Replaces values as a closure says.
struct Values<F>(F);

impl<F: FnMut(&Func, &mut Points, Value) -> Replacement> Rule for Values<F> {
    fn value(&mut self, func: &Func, points: &mut Points, value: Value) -> Replacement {
        self.0(func, points, value)
    }
}

/// Gives copies points of their own. `copy_of` gives the copy of a value, if it has one. The originals are in the same
/// function, or in a callee that is inlined at a call with this source location.
pub(in crate::opt) fn describe(
    func: &mut Func,
    inlined: Option<(&Func, SourceLoc)>,
    copies: &[Inst],
    copy_of: impl Fn(Value) -> Option<Value>,
) {
    let rule = Values(|_: &Func, _: &mut Points, value: Value| match copy_of(value) {
        Some(copy) => Replacement::By(TermData::Value(copy)),
        None if inlined.is_some() => Replacement::None,
        None => Replacement::Same,
    });
    let mut rewrite = match inlined {
        Some((callee, loc)) => Rewrite::for_inlined(rule, callee, new_call(func.points.get_or_insert_default(), loc)),
        None => Rewrite::for_copies(rule, func, copies),
    };
    for &copy in copies {
        rewrite.apply(func, copy);
    }
}

fn new_call(points: &mut Points, loc: SourceLoc) -> Option<Call> {
    let (position, state) = points.point(loc)?;
    let is_in_entry = points.is_entry && points.states[state].statement.is_none();
    (!is_in_entry).then(|| Call { state, position, id: points.new_id() })
}

/// Before some parts of a function are duplicated. Outside its part, a value becomes a placeholder for the variable that
/// `variable_of` gives it. One that has none is unknown there, as nothing says which of its copies ran last.
pub(in crate::opt) fn begin_duplication(
    func: &mut Func,
    part_of: &SecondaryMap<Block, Option<u32>>,
    parts_of_values: &SecondaryMap<Value, Option<u32>>,
    variable_of: impl Fn(Value) -> Option<usize>,
) {
    if !func.has_points() {
        return;
    }
    let mut blocks: Vec<Block> = func.blocks().collect();
    blocks.sort_by_key(|&block| part_of[block]);
    for part in blocks.chunk_by(|&a, &b| part_of[a] == part_of[b]) {
        let mut rewrite = Rewrite::new(Values(|_: &Func, _: &mut Points, value: Value| {
            if parts_of_values[value].is_none() || parts_of_values[value] == part_of[part[0]] {
                return Replacement::Same;
            }
            variable_of(value).map_or(Replacement::None, |number| Replacement::By(TermData::Placeholder(number)))
        }));
        for inst in part.iter().flat_map(|&block| func.insts(block)).collect::<Vec<_>>() {
            rewrite.apply(func, inst);
        }
    }
}

/// The value that each placeholder has in the current block.
#[derive(Default)]
struct Placeholders(Vec<Value>);

impl Rule for Placeholders {
    fn placeholder(&mut self, number: usize) -> Replacement {
        Replacement::By(TermData::Value(self.0[number]))
    }
}

/// Follows the walk that finds the values of a duplication's variables, and replaces the placeholders by them.
pub(in crate::opt) fn end_duplication() -> impl FnMut(&mut Func, Inst, &Current) {
    let mut rewrite = Rewrite::new(Placeholders::default());
    move |func, inst, current| {
        // A block has no placeholder for a variable that it sets itself.
        if current.is_at_block_start && rewrite.rule.0 != current.values {
            rewrite.rule.0.clone_from(&current.values);
            rewrite.restart();
        }
        rewrite.apply(func, inst);
    }
}

/// What stands for a value of a loop in the loop's wide copy.
pub(in crate::opt) enum FirstRound {
    /// The value is not of the loop.
    Same,
    Is(Value),
    /// The first lanes of this vector.
    PartOf(Value),
    Unknown,
}

/// Has the instructions from this number on, which run several rounds of a loop at once, show the first of the rounds.
pub(in crate::opt) fn describe_wide_copy(func: &mut Func, first_number: usize, stand_in: impl Fn(Value) -> FirstRound) {
    let rule = Values(|func: &Func, points: &mut Points, value: Value| match stand_in(value) {
        FirstRound::Same => Replacement::Same,
        FirstRound::Is(own) => Replacement::By(TermData::Value(own)),
        FirstRound::PartOf(wide) => {
            let form = Form::Operation(Op::Part(0), func.ty(value));
            Replacement::By(TermData::of(form, points.terms.push(TermData::Value(wide))))
        }
        FirstRound::Unknown => Replacement::None,
    });
    describe_new_loop(func, first_number, rule);
}

/// Keeps only the uniform variables that some blocks do not compute.
struct Unchanging<'b>(&'b [Block]);

impl Rule for Unchanging<'_> {
    fn value(&mut self, func: &Func, _: &mut Points, value: Value) -> Replacement {
        if self.0.contains(&func.def_block(value)) { Replacement::None } else { Replacement::Same }
    }

    fn keeps(&self, binding: &Binding) -> bool {
        binding.lanes.is_none()
    }
}

/// The same for a copy of these blocks whose gangs have lanes of different rounds, so that no round can be shown.
pub(in crate::opt) fn describe_regrouped_copy(func: &mut Func, first_number: usize, blocks: &[Block]) {
    describe_new_loop(func, first_number, Unchanging(blocks));
}

fn describe_new_loop(func: &mut Func, first_number: usize, rule: impl Rule) {
    if !func.has_points() {
        return;
    }
    let copies = func.insts_since(first_number);
    let mut rewrite = Rewrite::for_copies(rule, func, &copies);
    // An arm runs if any of the rounds takes it.
    rewrite.may_be_idle = true;
    for copy in copies {
        rewrite.apply(func, copy);
        // Memory has the stores of the other rounds too.
        func.set_loc(copy, func.loc(copy).hiding_memory());
    }
}
