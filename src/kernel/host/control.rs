//! Branches, loops and the ways out of them.

use super::record::{Id, State, Step, Ty};
use super::{Builder, Element, Integer, Operand, PerGang, Uniform, Val, Var, Variability, Varying};
use crate::kernel::{Exit, Scalar, Spread};
use std::ops::Range;

/// The variability of a counter between two operands.
type Between<'k, I, S, E> =
    <<S as Operand<'k, I>>::Variability as Variability>::With<<E as Operand<'k, I>>::Variability>;

impl<'k> Builder<'k> {
    /// Runs `then` in the lanes where a condition holds, if there are any.
    #[track_caller]
    pub fn if_then(self, condition: impl Operand<'k, bool>, then: impl FnOnce()) {
        self.effect(Step::If, &[condition.to_val(self).id]);
        then();
        self.effect(Step::EndIf, &[]);
    }

    /// Like [`Self::if_then`], and runs `otherwise` in the other lanes.
    #[track_caller]
    pub fn if_else(self, condition: impl Operand<'k, bool>, then: impl FnOnce(), otherwise: impl FnOnce()) {
        self.effect(Step::If, &[condition.to_val(self).id]);
        then();
        self.effect(Step::Else, &[]);
        otherwise();
        self.effect(Step::EndIf, &[]);
    }

    /// Repeats `body` in each lane for as long as the condition holds there.
    #[track_caller]
    pub fn while_loop<C: Operand<'k, bool>>(self, condition: impl FnOnce() -> C, body: impl FnOnce()) {
        self.effect(Step::Loop, &[]);
        self.effect(Step::While, &[condition().to_val(self).id]);
        body();
        self.effect(Step::NextRound, &[]);
        self.effect(Step::EndLoop, &[]);
    }

    /// Runs `body` for each number from `start` up to `end`, one after another. It is uniform if both bounds are.
    #[track_caller]
    pub fn for_loop<I: Integer, S: Operand<'k, I>, E: Operand<'k, I>>(
        self,
        start: S,
        end: E,
        body: impl FnOnce(Val<'k, I, Between<'k, I, S, E>>),
    ) {
        let first = self.operand_as::<I, Between<I, S, E>>(start);
        let counter = Var(self.value::<I, Between<I, S, E>>(Step::Declare, &[first]));
        self.effect(Step::Loop, &[]);
        self.effect(Step::While, &[counter.get().lt(end).id]);
        body(counter.get());
        self.effect(Step::NextRound, &[]);
        self.effect(Step::Increment, &[counter.0.id]);
        self.effect(Step::EndLoop, &[]);
    }

    /// Runs `body` for each index from `start` up to `end`, a gang at a time.
    #[track_caller]
    pub fn foreach(
        self,
        start: impl Operand<'k, i32, Variability = PerGang>,
        end: impl Operand<'k, i32, Variability = PerGang>,
        body: impl FnOnce(Varying<'k, i32>),
    ) {
        self.foreach_range(start, end, body);
    }

    /// [`Self::foreach`] with an index of any type, such as `usize` or `i64`.
    #[track_caller]
    pub fn foreach_range<I: Integer>(
        self,
        start: impl Operand<'k, I, Variability = PerGang>,
        end: impl Operand<'k, I, Variability = PerGang>,
        body: impl FnOnce(Varying<'k, I>),
    ) {
        self.foreach_grid([start.to_val(self)..end.to_val(self)], |[index]| body(index));
    }

    /// A `foreach` over several ranges, the outermost first. A gang lies along the last.
    #[track_caller]
    pub fn foreach_grid<I: Integer, const N: usize>(
        self,
        ranges: [Range<Uniform<'k, I>>; N],
        body: impl FnOnce([Varying<'k, I>; N]),
    ) {
        self.spread_over(ranges, Spread::Row, body);
    }

    /// Like [`Self::foreach_grid`], but a gang covers a tile that is about as long in each dimension.
    #[track_caller]
    pub fn foreach_tiled<I: Integer, const N: usize>(
        self,
        ranges: [Range<Uniform<'k, I>>; N],
        body: impl FnOnce([Varying<'k, I>; N]),
    ) {
        self.spread_over(ranges, Spread::Tile, body);
    }

    #[track_caller]
    fn spread_over<I: Integer, const N: usize>(
        self,
        ranges: [Range<Uniform<'k, I>>; N],
        spread: Spread,
        body: impl FnOnce([Varying<'k, I>; N]),
    ) {
        const { assert!(N > 0, "a `foreach` needs a range") };
        let is_nested = |state: &State| state.enclosing().any(|step| matches!(step, Step::Foreach(_)));
        self.refuse_if(is_nested, "a `foreach` cannot be inside another");
        let bounds: Vec<Id> = ranges.iter().flat_map(|range| [range.start.id, range.end.id]).collect();
        self.effect(Step::Foreach(spread), &bounds);
        let mut indices = [self.wrap(0); N];
        for (dimension, index) in indices.iter_mut().enumerate() {
            *index = self.value(Step::Index(dimension), &[]);
        }
        body(indices);
        self.effect(Step::EndForeach, &[]);
    }

    /// Runs `body` once for each lane that is on, with that lane alone. It gets the lane's number.
    #[track_caller]
    pub fn foreach_active(self, body: impl FnOnce(Uniform<'k, i32>)) {
        let lane = self.value(Step::EachLane, &[]);
        self.note_sees_lanes();
        body(lane);
        self.effect(Step::EndEach, &[]);
    }

    /// Runs `body` once for each distinct value in the lanes that are on, with the lanes that have it.
    #[track_caller]
    pub fn foreach_unique<T: Element>(self, values: Varying<'k, T>, body: impl FnOnce(Uniform<'k, T>)) {
        let value = self.value(Step::EachValue, &[values.id]);
        self.note_sees_lanes();
        body(value);
        self.effect(Step::EndEach, &[]);
    }

    /// Runs `body` with all lanes on.
    #[track_caller]
    pub fn unmasked(self, body: impl FnOnce()) {
        self.effect(Step::Unmasked, &[]);
        self.note_sees_lanes();
        body();
        self.effect(Step::EndUnmasked, &[]);
    }

    /// Takes the lanes that are on out of the innermost [`Self::while_loop`] or [`Self::for_loop`].
    #[track_caller]
    pub fn break_loop(self) {
        let in_while = |state: &State| matches!(state.enclosing().find(|step| step.is_loop()), Some(Step::Loop));
        self.refuse_if(
            |state| !in_while(state),
            "`break_loop` needs a `while_loop` or a `for_loop` as its innermost loop",
        );
        self.effect(Step::Leave(Exit::Break), &[]);
    }

    /// Takes the lanes that are on to the next round of the innermost loop.
    #[track_caller]
    pub fn continue_loop(self) {
        self.refuse_if(|state| !state.enclosing().any(Step::is_loop), "`continue_loop` is outside any loop");
        self.refuse_if(State::is_in_condition, "`continue_loop` cannot be in its loop's condition");
        self.effect(Step::Leave(Exit::Continue), &[]);
    }

    /// Leaves with a result, in the lanes that are on. That of a kernel must be uniform. A function's is varying if
    /// any of its results is, or if it returns from inside a branch or a loop and has any varying condition.
    #[track_caller]
    pub fn returns<T: Element>(self, result: impl Operand<'k, T>) {
        self.leave_with(Some(result.to_val(self).id));
    }

    /// Leaves a kernel or a function that has no result, in the lanes that are on.
    #[track_caller]
    pub fn returns_nothing(self) {
        self.leave_with(None);
    }

    #[track_caller]
    pub(super) fn leave_with(self, result: Option<Id>) {
        let ty = result.map(|result| self.ty(result));
        let is_varying = ty.is_some_and(|ty| ty.is_varying);
        let scalar_of = |ty: Option<Ty>| -> Option<Scalar> { Some(ty?.scalar) };
        let differs = |state: &State| {
            let is_first = !state.function.records.iter().any(|record| matches!(record.step, Step::Return));
            !is_first && scalar_of(state.function.result) != scalar_of(ty)
        };
        self.refuse_if(differs, "this result has another type than an earlier one");
        self.refuse_if(|state| state.enclosing().any(Step::is_foreach), "`returns` cannot be inside a `foreach`");
        self.refuse_if(
            |state| state.function.is_kernel && is_varying,
            "the result of a kernel must be uniform; reduce it first, as with `reduce_add`",
        );
        self.effect(Step::Return, result.as_slice());
        let known = &mut self.state.borrow_mut().function.result;
        if known.is_none() || is_varying {
            *known = ty;
        }
    }

    /// Stops the kernel with [`Trap::Assertion`](crate::Trap::Assertion) unless a condition holds in each lane that is on.
    #[track_caller]
    pub fn assert(self, condition: impl Operand<'k, bool>, message: &str) {
        self.effect(Step::Assert(message.into()), &[condition.to_val(self).id]);
    }

    /// Promises the optimiser that a condition holds here.
    #[track_caller]
    pub fn assume(self, condition: Uniform<'k, bool>) {
        self.effect(Step::Assume, &[condition.id]);
    }
}
