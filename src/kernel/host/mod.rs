//! The builder that hosts see. It records typed steps, which `replay` turns into calls on the
//! [`Kernel`](super::Kernel) once a target has fixed the gang's width.
//!
//! | File | Job |
//! | --- | --- |
//! | `types` | The traits by which Rust checks a kernel |
//! | `operators`, `math`, `lanes`, `pointers`, `control`, `calls` | What a host can say |
//! | `dynamic` | The same for values whose type Rust does not know |
//! | `record` | The steps |
//! | `replay`, `player` | Build a program's module, and one function's body |

mod calls;
mod control;
mod dynamic;
mod lanes;
mod math;
mod operators;
mod player;
mod pointers;
mod record;
mod replay;
mod types;

pub use calls::{Argument, Arguments, Outcome};
pub use dynamic::{Dyn, DynPointer, DynVar, Type};
pub use pointers::{Pointer, RawPointer, VaryingArray};
pub(crate) use record::Pointee;
pub use types::{
    Bitwise, Element, Fits, Float, Integer, Number, Operand, Parameter, PerGang, PerLane, Signed, Variability,
};

use crate::abi::Shape;
use record::{Function, Id, Param, State, Step, Ty, is_identifier};
use std::cell::{Cell, RefCell};
use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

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
    #[track_caller]
    pub fn kernel(&mut self, name: &str, build: impl for<'k> FnOnce(Builder<'k>)) -> &mut Self {
        self.add(State::new(name, true, Location::caller()), build)
    }

    /// Adds a function that kernels and functions can [call](Builder::call), itself included. It runs in its caller's
    /// lanes, and its parameters and its result may be varying.
    #[track_caller]
    pub fn function(&mut self, name: &str, build: impl for<'k> FnOnce(Builder<'k>)) -> &mut Self {
        self.add(State::new(name, false, Location::caller()), build)
    }

    fn add(&mut self, state: State, build: impl for<'k> FnOnce(Builder<'k>)) -> &mut Self {
        let state = RefCell::new(state);
        build(Builder { state: &state, kernel: PhantomData });
        self.functions.push(state.into_inner().finish());
        self
    }
}

/// Builds one kernel or function. Each call adds to its body, in order, under the execution mask of that place.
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

fn type_of<T: Element, V: Variability>() -> Ty {
    Ty { scalar: T::SCALAR.0, is_varying: V::IS_VARYING }
}

impl<'k> Builder<'k> {
    #[track_caller]
    fn record(self, step: Step, ty: Option<Ty>, args: &[Id]) -> Id {
        self.state.borrow_mut().add(step, ty, args, Location::caller())
    }

    fn wrap<T, V>(self, id: Id) -> Val<'k, T, V> {
        Val { builder: self, id, ty: PhantomData }
    }

    #[track_caller]
    fn value<T: Element, V: Variability>(self, step: Step, args: &[Id]) -> Val<'k, T, V> {
        self.wrap(self.record(step, Some(type_of::<T, V>()), args))
    }

    #[track_caller]
    fn effect(self, step: Step, args: &[Id]) {
        self.record(step, None, args);
    }

    /// The type of a value, or of what a variable holds.
    fn ty(self, id: Id) -> Ty {
        self.state.borrow().function.records[id].ty.expect("only a step with a result is used as a value")
    }

    #[track_caller]
    fn refuse_if(self, is_wrong: impl FnOnce(&State) -> bool, problem: &str) {
        let mut state = self.state.borrow_mut();
        if is_wrong(&state) {
            state.refuse(problem, Location::caller());
        }
    }

    /// Notes that the last step depends on which lanes share a gang.
    fn note_sees_lanes(self) {
        if let Some(record) = self.state.borrow_mut().function.records.last_mut() {
            record.sees_lanes = true;
        }
    }

    /// A value that is varying if it was, or if that is wanted.
    #[track_caller]
    fn spread_if(self, is_varying: bool, id: Id) -> Id {
        let ty = self.ty(id);
        if is_varying && !ty.is_varying {
            self.record(Step::Broadcast, Some(Ty { is_varying, ..ty }), &[id])
        } else {
            id
        }
    }

    /// An operand as a value of the variability `V`.
    #[track_caller]
    fn operand_as<T: Element, V: Variability>(self, operand: impl Operand<'k, T>) -> Id {
        self.spread_if(V::IS_VARYING, operand.to_val(self).id)
    }

    /// Records a write of a value to a variable or an address, which is `target`.
    #[track_caller]
    fn write(self, step: Step, is_varying: bool, target: Id, value: Id) {
        self.effect(step, &[target, self.spread_if(is_varying, value)]);
        // A write for the whole gang happens if any lane is on.
        if !is_varying {
            self.note_sees_lanes();
        }
    }

    #[track_caller]
    fn add_param(self, name: &str, ty: Ty, target: Option<(Shape, bool)>) -> Id {
        let is_taken = |state: &State| state.function.params.iter().any(|param| param.name == name);
        self.refuse_if(is_taken, "two parameters have one name");
        self.refuse_if(|_| !is_identifier(name), "a parameter's name is not an identifier");
        self.refuse_if(|state| state.function.is_kernel && ty.is_varying, "only a function has varying parameters");
        let position = self.state.borrow().function.params.len();
        self.state.borrow_mut().function.params.push(Param { name: name.into(), ty, target });
        self.record(Step::Param(position), Some(ty), &[])
    }

    /// Adds the next parameter: a [`Uniform`] for a number or a `bool`, and a [`Pointer`] for a pointer.
    #[track_caller]
    pub fn param<P: Parameter>(self, name: &str) -> P::Handle<'k> {
        P::declare(self, name)
    }

    /// Adds the next parameter of a [function](Program::function), with a value for each lane.
    #[track_caller]
    pub fn varying_param<T: Element>(self, name: &str) -> Varying<'k, T> {
        self.wrap(self.add_param(name, type_of::<T, PerLane>(), None))
    }

    /// A constant. Most operations also take a plain number.
    #[track_caller]
    pub fn constant<T: Element>(self, value: T) -> Uniform<'k, T> {
        self.value(Step::Constant(value.bits()), &[])
    }

    /// A variable with a value for each lane.
    #[track_caller]
    pub fn varying<T: Element>(self, initial: impl Operand<'k, T>) -> Var<'k, T, PerLane> {
        Var(self.value(Step::Declare, &[self.operand_as::<T, PerLane>(initial)]))
    }

    /// A variable with one value for the gang.
    #[track_caller]
    pub fn uniform<T: Element>(self, initial: impl Operand<'k, T, Variability = PerGang>) -> Var<'k, T, PerGang> {
        Var(self.value(Step::Declare, &[initial.to_val(self).id]))
    }
}

impl<'k, T: Element, V: Variability> Var<'k, T, V> {
    /// The value that it has here.
    #[track_caller]
    pub fn get(self) -> Val<'k, T, V> {
        self.0.builder.value(Step::Get, &[self.0.id])
    }

    /// Changes it, in the lanes that are on.
    #[track_caller]
    pub fn set(self, value: impl Operand<'k, T, Variability: Fits<V>>) {
        let builder = self.0.builder;
        builder.write(Step::Set, V::IS_VARYING, self.0.id, value.to_val(builder).id);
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
