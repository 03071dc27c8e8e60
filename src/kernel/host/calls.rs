//! Calls of the program's own functions, of the host's, and of the standard library's.

use super::record::{Callee, Id, Pointee, Step, Ty};
use super::{Builder, Dyn, DynPointer, Element, Pointer, RawPointer, Val, Variability, type_of};
use crate::abi::{Form, Plain};
use crate::kernel::{Scalar, Stored};

pub(super) mod sealed {
    use super::{Builder, Id, Pointee, Ty};

    /// A value, with what it points to if it is a pointer to scalars.
    pub struct Passed(pub(in crate::kernel::host) Id, pub(in crate::kernel::host) Option<Pointee>);
    pub struct Wanted(pub(in crate::kernel::host) Option<Ty>);

    pub trait Argument<'k>: Copy {
        #[track_caller]
        fn pass(self, builder: Builder<'k>) -> Passed;
    }

    pub trait Arguments<'k> {
        #[track_caller]
        fn pass_all(self, builder: Builder<'k>) -> Vec<Passed>;
    }

    pub trait Outcome<'k> {
        fn wanted() -> Wanted;
        fn of(builder: Builder<'k>, call: usize) -> Self;
    }
}

use sealed::{Passed, Wanted};

/// A [`Val`], a [`Dyn`], a pointer, or a plain number or `bool`.
pub trait Argument<'k>: sealed::Argument<'k> {}
/// A tuple of up to 12 [`Argument`]s, such as `(x, 2.0f32)`, `(x,)` or `()`; or a slice of them.
pub trait Arguments<'k>: sealed::Arguments<'k> {}
/// What a call is to give: a [`Uniform`](super::Uniform), a [`Varying`](super::Varying), or `()`.
pub trait Outcome<'k>: sealed::Outcome<'k> {}

impl<'k, T: sealed::Argument<'k>> Argument<'k> for T {}
impl<'k, T: sealed::Arguments<'k>> Arguments<'k> for T {}
impl<'k, T: sealed::Outcome<'k>> Outcome<'k> for T {}

impl<'k, T: Element> sealed::Argument<'k> for T {
    fn pass(self, builder: Builder<'k>) -> Passed {
        Passed(builder.constant(self).id, None)
    }
}

impl<'k, T: Element, V: Variability> sealed::Argument<'k> for Val<'k, T, V> {
    fn pass(self, _: Builder<'k>) -> Passed {
        Passed(self.id, None)
    }
}

impl<'k> sealed::Argument<'k> for Dyn<'k> {
    fn pass(self, _: Builder<'k>) -> Passed {
        Passed(self.id, None)
    }
}

impl<'k> sealed::Argument<'k> for DynPointer<'k> {
    fn pass(self, _: Builder<'k>) -> Passed {
        Passed(self.address.id, Some(self.pointee))
    }
}

impl<'k, P: RawPointer, V: Variability> sealed::Argument<'k> for Pointer<'k, P, V> {
    fn pass(self, _: Builder<'k>) -> Passed {
        let scalar = if let Form::Scalar(scalar) = P::Target::shape().form { scalar } else { Scalar::U8 };
        Passed(self.0.id, Some(Pointee { scalar, stored: Stored::Uniform, is_constant: P::IS_CONSTANT }))
    }
}

impl<'k, A: Argument<'k>> sealed::Arguments<'k> for &[A] {
    fn pass_all(self, builder: Builder<'k>) -> Vec<Passed> {
        self.iter().map(|argument| argument.pass(builder)).collect()
    }
}

impl<'k> sealed::Arguments<'k> for () {
    fn pass_all(self, _: Builder<'k>) -> Vec<Passed> {
        Vec::new()
    }
}

/// Implements [`Arguments`] for the tuple of these types, and for each shorter one.
macro_rules! tuples {
    () => {};
    ($first:ident $first_type:ident $($name:ident $type:ident)*) => {
        impl<'k, $first_type: Argument<'k>, $($type: Argument<'k>),*> sealed::Arguments<'k> for ($first_type, $($type),*) {
            fn pass_all(self, builder: Builder<'k>) -> Vec<Passed> {
                let ($first, $($name),*) = self;
                vec![$first.pass(builder), $($name.pass(builder)),*]
            }
        }
        tuples!($($name $type)*);
    };
}

tuples!(a A b B c C d D e E f F g G h H i I j J k K l L);

impl<'k> sealed::Outcome<'k> for () {
    fn wanted() -> Wanted {
        Wanted(None)
    }

    fn of(_: Builder<'k>, _: usize) {}
}

impl<'k, T: Element, V: Variability> sealed::Outcome<'k> for Val<'k, T, V> {
    fn wanted() -> Wanted {
        Wanted(Some(type_of::<T, V>()))
    }

    fn of(builder: Builder<'k>, call: usize) -> Self {
        builder.wrap(call)
    }
}

impl<'k> Builder<'k> {
    #[track_caller]
    fn record_call<R: Outcome<'k>>(self, callee: Callee, name: &str, args: &[Passed]) -> R {
        let ids: Vec<Id> = args.iter().map(|arg| arg.0).collect();
        let call = self.record(Step::Call(callee, name.into()), R::wanted().0, &ids);
        self.note_sees_lanes();
        R::of(self, call)
    }

    /// Calls a [function of the program](super::Program::function), in the lanes that are on. A uniform value suits a
    /// varying parameter or result. Otherwise the types must be the function's own, which is checked on compiling.
    ///
    /// ```
    /// use lanelift::kernel::{Program, Varying};
    ///
    /// let mut program = Program::new();
    /// program.function("scaled", |k| k.returns(k.varying_param::<f32>("x") * k.param::<f32>("factor")));
    /// program.kernel("triple", |k| {
    ///     let data = k.param::<*mut f32>("data");
    ///     k.foreach(0, 100, |i| data.store(i, k.call::<Varying<f32>>("scaled", (data.load(i), 3f32))));
    /// });
    /// lanelift::Compiler::new().jit(&program)?;
    /// # Ok::<(), lanelift::Error>(())
    /// ```
    #[track_caller]
    pub fn call<R: Outcome<'k>>(self, name: &str, args: impl Arguments<'k>) -> R {
        self.record_call(Callee::Own, name, &args.pass_all(self))
    }

    /// Calls a C function, such as a [host function](crate::Compiler::host_function). If an argument or the result is
    /// varying, it is called for each lane that is on, in order. Otherwise it is called once.
    #[track_caller]
    pub fn call_host<R: Outcome<'k>>(self, name: &str, args: impl Arguments<'k>) -> R {
        let args = args.pass_all(self);
        let has_varying_argument = args.iter().any(|arg| self.ty(arg.0).is_varying);
        let has_uniform_result = R::wanted().0.is_some_and(|ty| !ty.is_varying);
        self.refuse_if(
            |_| has_varying_argument && has_uniform_result,
            "a host function that takes a varying value must give a varying one",
        );
        self.record_call(Callee::Host(pointees(&args)), name, &args)
    }

    /// Calls any function of ISPC's standard library, such as `atomic_add_global` or `half_to_float`. The overload is
    /// the one that these arguments choose in ISPC source.
    #[track_caller]
    pub fn call_library<R: Outcome<'k>>(self, name: &str, args: impl Arguments<'k>) -> R {
        let args = args.pass_all(self);
        self.record_call(Callee::Library(pointees(&args)), name, &args)
    }
}

fn pointees(args: &[Passed]) -> Box<[Option<Pointee>]> {
    args.iter().map(|arg| arg.1).collect()
}
