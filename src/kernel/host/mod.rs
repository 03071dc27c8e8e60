//! The builder that hosts see. It records typed steps, which `replay` turns into calls on the
//! [`Kernel`](super::Kernel) once a target has fixed the gang's width.

mod math;
mod operators;
mod replay;
mod types;

pub use types::{
    Bitwise, Element, Fits, Float, Integer, Number, Operand, Parameter, PerGang, PerLane, Signed, Variability,
};

use super::{BinaryOp, Comparison, Exit, Scalar, UnaryOp};
use crate::abi::interface::{Param, Type};
use std::cell::{Cell, RefCell};
use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

/// The position of the step that gave a value or declared a variable.
type Id = usize;

#[derive(Clone, Debug)]
enum Step {
    Param(usize),
    Constant(u64),
    Unary(UnaryOp),
    Binary(BinaryOp),
    Compare(Comparison),
    Convert,
    Broadcast,
    Select,
    Library(&'static str),
    LaneIndex,
    LaneCount,
    Declare,
    Get,
    Set,
    /// `(pointer, index)`.
    Address(Scalar),
    Load,
    Store,
    If,
    Else,
    EndIf,
    Loop,
    While,
    EndLoop,
    Foreach,
    EndForeach,
    Leave(Exit),
    Return,
}

#[derive(Clone, Debug)]
struct Record {
    step: Step,
    args: Vec<Id>,
    /// The type of its result, if it has one.
    scalar: Scalar,
    /// The innermost construct that it is in, by the step that opened that.
    scope: Option<Id>,
}

#[derive(Clone, Debug, Default)]
struct Function {
    name: String,
    params: Vec<Param>,
    result: Option<Scalar>,
    records: Vec<Record>,
    sees_width: bool,
    /// The first misuse.
    error: Option<String>,
}

/// Kernels that a host has built. [`Compiler`](crate::Compiler) takes it in place of source.
#[derive(Clone, Debug, Default)]
pub struct Program {
    functions: Vec<Function>,
}

impl Program {
    /// A program with no kernels.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an exported kernel, whose body is what `build` does. A misuse that Rust's types cannot rule out
    /// is an error when the program is compiled.
    pub fn kernel(&mut self, name: &str, build: impl for<'k> FnOnce(Builder<'k>)) -> &mut Self {
        let function = Function { name: name.into(), ..Function::default() };
        let state = RefCell::new(State { function, open: Vec::new() });
        build(Builder { state: &state, kernel: PhantomData });
        self.functions.push(state.into_inner().function);
        self
    }
}

struct State {
    function: Function,
    /// The steps that opened the constructs around the next step, the outermost first.
    open: Vec<Id>,
}

impl State {
    fn refuse(&mut self, problem: impl fmt::Display) {
        self.function.error.get_or_insert_with(|| problem.to_string());
    }

    fn enclosing(&self) -> impl Iterator<Item = &Step> {
        self.open.iter().rev().map(|&id| &self.function.records[id].step)
    }

    /// Whether the innermost loop is a `while_loop` whose body has not begun.
    fn is_in_condition(&self) -> bool {
        let records = &self.function.records;
        let innermost = self.open.iter().rfind(|&&id| matches!(records[id].step, Step::Loop | Step::Foreach));
        innermost.is_some_and(|&id| {
            let ends_condition = |record: &Record| matches!(record.step, Step::While) && record.scope == Some(id);
            matches!(records[id].step, Step::Loop) && !records[id..].iter().any(ends_condition)
        })
    }

    /// Whether a step was recorded before the `foreach` that is being built.
    fn is_before_open_foreach(&self, id: Id) -> bool {
        self.open.iter().any(|&open| matches!(self.function.records[open].step, Step::Foreach) && id < open)
    }

    fn is_in_foreach(&self) -> bool {
        self.enclosing().any(|step| matches!(step, Step::Foreach))
    }
}

/// Builds one kernel. Each call adds to its body, in order, under the execution mask of that place.
#[derive(Clone, Copy)]
pub struct Builder<'k> {
    state: &'k RefCell<State>,
    /// Makes `'k` invariant, so that two kernels' values have different types.
    kernel: PhantomData<Cell<&'k ()>>,
}

/// A value of type `T`: one for the gang or one for each lane, as `V` says.
///
/// It has Rust's operators, with other values and with plain numbers. The result is varying if either side is.
/// Signed arithmetic is taken not to overflow, unless [`Compiler::wrap_signed_int`](crate::Compiler::wrap_signed_int)
/// is on.
#[derive(Clone, Copy)]
#[must_use]
pub struct Val<'k, T, V> {
    builder: Builder<'k>,
    id: Id,
    ty: PhantomData<(T, V)>,
}

/// One value for the whole gang.
pub type Uniform<'k, T> = Val<'k, T, PerGang>;
/// One value for each lane.
pub type Varying<'k, T> = Val<'k, T, PerLane>;

/// A variable, which carries a value out of a branch or around a loop.
#[derive(Clone, Copy)]
pub struct Var<'k, T, V>(Val<'k, T, V>);

/// A parameter `*const T` or `*mut T`. Two pointers may overlap.
#[derive(Clone, Copy)]
pub struct Pointer<'k, P>(Uniform<'k, P>);

impl<'k> Builder<'k> {
    fn record(self, step: Step, scalar: Scalar, args: &[Id]) -> Id {
        let mut state = self.state.borrow_mut();
        let is_closed = |&arg: &Id| {
            state.function.records[arg].scope.is_some_and(|scope| state.open.binary_search(&scope).is_err())
        };
        if args.iter().any(is_closed) {
            state.refuse("a value is used after the branch or loop that made it; carry it out in a variable");
        }
        if state.function.result.is_some() {
            state.refuse("nothing can follow `returns`");
        }
        let id = state.function.records.len();
        if matches!(step, Step::Else | Step::EndIf | Step::EndLoop | Step::EndForeach) {
            state.open.pop();
        }
        if matches!(step, Step::If | Step::Else | Step::Loop | Step::Foreach) {
            state.open.push(id);
        }
        let scope = if let Step::Param(_) = step { None } else { state.open.last().copied() };
        state.function.records.push(Record { step, args: args.into(), scalar, scope });
        id
    }

    fn value<T: Element, V>(self, step: Step, args: &[Id]) -> Val<'k, T, V> {
        Val { builder: self, id: self.record(step, T::SCALAR.0, args), ty: PhantomData }
    }

    fn effect(self, step: Step, args: &[Id]) {
        self.record(step, Scalar::Bool, args);
    }

    #[track_caller]
    fn refuse_if(self, is_wrong: impl FnOnce(&State) -> bool, problem: &str) {
        let mut state = self.state.borrow_mut();
        if is_wrong(&state) {
            state.refuse(format_args!("{problem}, at {}", Location::caller()));
        }
    }

    fn note_sees_width(self) {
        self.state.borrow_mut().function.sees_width = true;
    }

    /// Notes a write. One for the whole gang happens more often when the gang is narrower.
    fn note_write<V: Variability>(self) {
        if !V::IS_VARYING && self.state.borrow().is_in_foreach() {
            self.note_sees_width();
        }
    }

    /// An operand as a value of the variability `V`.
    fn operand_as<T: Element, V: Variability>(self, operand: impl Operand<'k, T>) -> Id {
        let id = operand.to_val(self).id;
        if V::IS_VARYING { self.record(Step::Broadcast, T::SCALAR.0, &[id]) } else { id }
    }

    #[track_caller]
    fn add_param<T>(self, name: &str, ty: Type) -> Uniform<'k, T> {
        self.refuse_if(
            |state| state.function.params.iter().any(|param| param.name == name),
            "two parameters have one name",
        );
        self.refuse_if(|_| !is_identifier(name), "a parameter's name is not an identifier");
        let scalar = ty.scalar().unwrap_or(Scalar::U64);
        let position = self.state.borrow().function.params.len();
        self.state.borrow_mut().function.params.push(Param { name: name.into(), ty });
        Val { builder: self, id: self.record(Step::Param(position), scalar, &[]), ty: PhantomData }
    }

    /// Adds the kernel's next parameter: a [`Uniform`] for a number or a `bool`, and a [`Pointer`] for a pointer.
    #[track_caller]
    pub fn param<P: Parameter>(self, name: &str) -> P::Handle<'k> {
        P::declare(self, name)
    }

    /// A constant. Most operations also take a plain number.
    pub fn constant<T: Element>(self, value: T) -> Uniform<'k, T> {
        self.value(Step::Constant(value.bits()), &[])
    }

    /// Each lane's number: `programIndex`.
    pub fn lane_index(self) -> Varying<'k, i32> {
        self.note_sees_width();
        self.value(Step::LaneIndex, &[])
    }

    /// The gang's width: `programCount`.
    pub fn lane_count(self) -> Uniform<'k, i32> {
        self.note_sees_width();
        self.value(Step::LaneCount, &[])
    }

    /// A variable with a value for each lane.
    pub fn varying<T: Element>(self, initial: impl Operand<'k, T>) -> Var<'k, T, PerLane> {
        Var(self.value(Step::Declare, &[self.operand_as::<T, PerLane>(initial)]))
    }

    /// A variable with one value for the gang.
    pub fn uniform<T: Element>(self, initial: impl Operand<'k, T, Variability = PerGang>) -> Var<'k, T, PerGang> {
        Var(self.value(Step::Declare, &[initial.to_val(self).id]))
    }

    /// Runs `then` in the lanes where a condition holds, if there are any.
    pub fn if_then(self, condition: impl Operand<'k, bool>, then: impl FnOnce()) {
        self.effect(Step::If, &[condition.to_val(self).id]);
        then();
        self.effect(Step::EndIf, &[]);
    }

    /// Like [`Self::if_then`], and runs `otherwise` in the other lanes.
    pub fn if_else(self, condition: impl Operand<'k, bool>, then: impl FnOnce(), otherwise: impl FnOnce()) {
        self.if_then(condition, || {
            then();
            self.effect(Step::Else, &[]);
            otherwise();
        });
    }

    /// Repeats `body` in each lane for as long as the condition holds there.
    pub fn while_loop<C: Operand<'k, bool>>(self, condition: impl FnOnce() -> C, body: impl FnOnce()) {
        self.effect(Step::Loop, &[]);
        self.effect(Step::While, &[condition().to_val(self).id]);
        body();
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
        self.refuse_if(State::is_in_foreach, "a `foreach` cannot be inside another");
        body(self.value(Step::Foreach, &[start.to_val(self).id, end.to_val(self).id]));
        self.effect(Step::EndForeach, &[]);
    }

    /// Takes the lanes that are on out of the innermost [`Self::while_loop`].
    #[track_caller]
    pub fn break_loop(self) {
        let in_while = |state: &State| {
            matches!(state.enclosing().find(|step| matches!(step, Step::Loop | Step::Foreach)), Some(Step::Loop))
        };
        self.refuse_if(|state| !in_while(state), "`break_loop` needs a `while_loop` as its innermost loop");
        self.effect(Step::Leave(Exit::Break), &[]);
    }

    /// Takes the lanes that are on to the next round of the innermost loop.
    #[track_caller]
    pub fn continue_loop(self) {
        let in_loop = |state: &State| state.enclosing().any(|step| matches!(step, Step::Loop | Step::Foreach));
        self.refuse_if(|state| !in_loop(state), "`continue_loop` is outside any loop");
        self.refuse_if(State::is_in_condition, "`continue_loop` cannot be in its loop's condition");
        self.effect(Step::Leave(Exit::Continue), &[]);
    }

    /// Ends the kernel with a result.
    #[track_caller]
    pub fn returns<T: Element>(self, result: impl Operand<'k, T, Variability = PerGang>) {
        self.refuse_if(|state| !state.open.is_empty(), "`returns` cannot be inside a branch or a loop");
        self.effect(Step::Return, &[result.to_val(self).id]);
        self.state.borrow_mut().function.result = Some(T::SCALAR.0);
    }
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl<'k, T: Element, V: Variability> Var<'k, T, V> {
    /// The value that it has here.
    pub fn get(self) -> Val<'k, T, V> {
        self.0.builder.value(Step::Get, &[self.0.id])
    }

    /// Changes it, in the lanes that are on.
    pub fn set(self, value: impl Operand<'k, T, Variability: Fits<V>>) {
        let builder = self.0.builder;
        builder.note_write::<V>();
        if builder.state.borrow().is_before_open_foreach(self.0.id) {
            // What one round leaves in a lane is seen by whichever iteration has that lane next.
            builder.note_sees_width();
        }
        builder.effect(Step::Set, &[self.0.id, builder.operand_as::<T, V>(value)]);
    }
}

impl<'k, P> Pointer<'k, P> {
    fn address<T: Element, I: Integer>(&self, index: impl Operand<'k, I>) -> Id {
        let builder = self.0.builder;
        builder.record(Step::Address(T::SCALAR.0), Scalar::U64, &[self.0.id, index.to_val(builder).id])
    }
}

impl<'k, T: Element> Pointer<'k, *const T> {
    /// Reads the element at an index, in the lanes that are on.
    pub fn load<I: Integer, X: Operand<'k, I>>(self, index: X) -> Val<'k, T, X::Variability> {
        self.0.builder.value(Step::Load, &[self.address::<T, I>(index)])
    }
}

impl<'k, T: Element> Pointer<'k, *mut T> {
    /// Reads the element at an index, in the lanes that are on.
    pub fn load<I: Integer, X: Operand<'k, I>>(self, index: X) -> Val<'k, T, X::Variability> {
        self.0.builder.value(Step::Load, &[self.address::<T, I>(index)])
    }

    /// Writes the element at an index, in the lanes that are on.
    pub fn store<I: Integer, X: Operand<'k, I>>(
        self,
        index: X,
        value: impl Operand<'k, T, Variability: Fits<X::Variability>>,
    ) {
        let builder = self.0.builder;
        builder.note_write::<X::Variability>();
        builder.effect(Step::Store, &[self.address::<T, I>(index), builder.operand_as::<T, X::Variability>(value)]);
    }
}

impl fmt::Debug for Builder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Builder of `{}`", self.state.borrow().function.name)
    }
}

impl<T, V> fmt::Debug for Val<'_, T, V> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "%{}: {}", self.id, std::any::type_name::<T>())
    }
}

impl<T, V> fmt::Debug for Var<'_, T, V> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Var").field(&self.0).finish()
    }
}

impl<P> fmt::Debug for Pointer<'_, P> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Pointer").field(&self.0).finish()
    }
}
