//! Values whose type a host learns only as it runs, as from a query or a schema. Their types are checked as they are
//! recorded, and a mismatch is an error when the program is compiled.

use super::record::{Id, Pointee, Step, Ty};
use super::{Argument, Builder, Element, Uniform, Val, Variability, Varying};
use crate::abi::{Plain, Shape};
use crate::kernel::{BinaryOp, Comparison, Scalar, Stored, UnaryOp};
use std::ops;

macro_rules! types {
    ($($variant:ident $type:ident)*) => {
        /// The type of a [`Dyn`]. `usize` counts as `U64`, and `isize` as `I64`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Type {
            $(#[doc = concat!("`", stringify!($type), "`.")] $variant,)*
        }

        impl Type {
            fn scalar(self) -> Scalar {
                match self {
                    $(Self::$variant => Scalar::$variant,)*
                }
            }

            fn from_scalar(scalar: Scalar) -> Self {
                match scalar {
                    $(Scalar::$variant => Self::$variant,)*
                    Scalar::F16 => unreachable!("the builder has no `float16`"),
                }
            }

            fn shape(self) -> Shape {
                match self {
                    $(Self::$variant => $type::shape(),)*
                }
            }
        }
    };
}

types!(Bool bool I8 i8 U8 u8 I16 i16 U16 u16 I32 i32 U32 u32 I64 i64 U64 u64 F32 f32 F64 f64);

impl Type {
    /// The one that stands for a Rust type.
    pub fn of<T: Element>() -> Self {
        Self::from_scalar(T::SCALAR.0)
    }
}

/// A uniform or varying value whose [`Type`] is known only at run time.
///
/// It has the operators and comparisons of a [`Val`]. The other operand is any [`Argument`] of the same type: nothing is
/// converted unless [`Self::cast`] says so.
///
/// ```
/// use lanelift::kernel::{Program, Type};
///
/// let ty = Type::I16;
/// let mut program = Program::new();
/// program.kernel("double", |k| {
///     let data = k.dyn_mut_pointer("data", ty);
///     k.foreach(0, k.param::<i32>("n"), |i| data.store(i, data.load(i) * k.dyn_constant(ty, 2)));
/// });
/// let module = lanelift::Compiler::new().jit(&program)?;
/// let mut data = [1i16, -2, 3];
/// unsafe { module.dynamic_kernel("double")?.call(&[data.as_mut_slice().into(), 3.into()])? };
/// assert_eq!(data, [2, -4, 6]);
/// # Ok::<(), lanelift::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Dyn<'k> {
    builder: Builder<'k>,
    pub(super) id: Id,
}

/// A variable that holds a [`Dyn`].
#[derive(Clone, Copy, Debug)]
pub struct DynVar<'k>(Dyn<'k>);

/// A uniform pointer to elements whose [`Type`] is known only at run time.
#[derive(Clone, Copy, Debug)]
pub struct DynPointer<'k> {
    pub(super) address: Dyn<'k>,
    pub(super) pointee: Pointee,
}

impl<'k> Builder<'k> {
    #[track_caller]
    fn dyn_value(self, step: Step, ty: Ty, args: &[Id]) -> Dyn<'k> {
        Dyn { builder: self, id: self.record(step, Some(ty), args) }
    }

    #[track_caller]
    fn dyn_operand(self, operand: impl Argument<'k>) -> Dyn<'k> {
        Dyn { builder: self, id: operand.pass(self).0 }
    }

    /// Adds the next parameter, a uniform value.
    #[track_caller]
    pub fn dyn_param(self, name: &str, ty: Type) -> Dyn<'k> {
        Dyn { builder: self, id: self.add_param(name, Ty::uniform(ty.scalar()), None) }
    }

    /// Adds the next parameter, a `*const` to elements of a type.
    #[track_caller]
    pub fn dyn_pointer(self, name: &str, element: Type) -> DynPointer<'k> {
        self.dyn_pointer_param(name, element, true)
    }

    /// Adds the next parameter, a `*mut` to elements of a type.
    #[track_caller]
    pub fn dyn_mut_pointer(self, name: &str, element: Type) -> DynPointer<'k> {
        self.dyn_pointer_param(name, element, false)
    }

    #[track_caller]
    fn dyn_pointer_param(self, name: &str, element: Type, is_constant: bool) -> DynPointer<'k> {
        let id = self.add_param(name, Ty::uniform(Scalar::U64), Some((element.shape(), is_constant)));
        let pointee = Pointee { scalar: element.scalar(), stored: Stored::Uniform, is_constant };
        DynPointer { address: Dyn { builder: self, id }, pointee }
    }

    /// A number, cast to a type.
    #[track_caller]
    pub fn dyn_constant(self, ty: Type, value: impl Element) -> Dyn<'k> {
        self.constant(value).to_dyn().cast(ty)
    }

    /// A variable with the type and the variability of its first value.
    #[track_caller]
    pub fn dyn_variable(self, initial: Dyn<'k>) -> DynVar<'k> {
        DynVar(self.dyn_value(Step::Declare, self.ty(initial.id), &[initial.id]))
    }

    /// [`Self::returns`] for a [`Dyn`].
    #[track_caller]
    pub fn returns_dyn(self, result: Dyn<'k>) {
        self.leave_with(Some(result.id));
    }
}

impl<'k, T: Element, V: Variability> Val<'k, T, V> {
    /// The same value, with a type that Rust no longer knows.
    pub fn to_dyn(self) -> Dyn<'k> {
        Dyn { builder: self.builder, id: self.id }
    }
}

impl<'k, T: Element, V: Variability> From<Val<'k, T, V>> for Dyn<'k> {
    fn from(value: Val<'k, T, V>) -> Self {
        value.to_dyn()
    }
}

fn is_number(scalar: Scalar) -> bool {
    scalar != Scalar::Bool
}

fn is_bitwise(scalar: Scalar) -> bool {
    !scalar.is_float()
}

fn is_signed(scalar: Scalar) -> bool {
    scalar.is_signed() || scalar.is_float()
}

impl<'k> Dyn<'k> {
    fn scalar(self) -> Scalar {
        self.builder.ty(self.id).scalar
    }

    /// Its type.
    pub fn ty(self) -> Type {
        Type::from_scalar(self.scalar())
    }

    /// Whether it has a value for each lane.
    pub fn is_varying(self) -> bool {
        self.builder.ty(self.id).is_varying
    }

    #[track_caller]
    fn expect(self, wanted: Scalar) {
        if self.scalar() != wanted {
            let problem = format!("a value is {:?} where {:?} is wanted", self.ty(), Type::from_scalar(wanted));
            self.builder.refuse_if(|_| true, &problem);
        }
    }

    #[track_caller]
    fn expect_kind(self, suits: fn(Scalar) -> bool, operation: &str) {
        if !suits(self.scalar()) {
            self.builder.refuse_if(|_| true, &format!("`{operation}` does not apply to {:?}", self.ty()));
        }
    }

    #[track_caller]
    fn expect_uniform(self) {
        let is_varying = self.is_varying();
        self.builder.refuse_if(|_| is_varying, "a varying value cannot go where a uniform one is wanted");
    }

    /// It as a uniform `T`, which it must be.
    #[track_caller]
    pub fn as_uniform<T: Element>(self) -> Uniform<'k, T> {
        self.expect(T::SCALAR.0);
        self.expect_uniform();
        self.builder.wrap(self.id)
    }

    /// It as a varying `T`, such as the `bool` that a branch takes. It must be a `T`, but may be uniform.
    #[track_caller]
    pub fn as_varying<T: Element>(self) -> Varying<'k, T> {
        self.expect(T::SCALAR.0);
        self.builder.wrap(self.to_varying().id)
    }

    /// The same value in each lane, if it is not varying already.
    #[track_caller]
    pub fn to_varying(self) -> Self {
        Self { id: self.builder.spread_if(true, self.id), ..self }
    }

    /// Converts as [`Val::cast`] does.
    #[track_caller]
    pub fn cast(self, ty: Type) -> Self {
        self.builder.dyn_value(Step::Convert, Ty { scalar: ty.scalar(), is_varying: self.is_varying() }, &[self.id])
    }

    #[track_caller]
    fn map(self, step: Step) -> Self {
        self.builder.dyn_value(step, self.builder.ty(self.id), &[self.id])
    }

    #[track_caller]
    fn combine(self, step: Step, result: Scalar, right: impl Argument<'k>) -> Self {
        let (builder, right) = (self.builder, self.builder.dyn_operand(right));
        right.expect(self.scalar());
        let is_varying = self.is_varying() || right.is_varying();
        let args = [builder.spread_if(is_varying, self.id), builder.spread_if(is_varying, right.id)];
        builder.dyn_value(step, Ty { scalar: result, is_varying }, &args)
    }

    /// `a` where this `bool` holds, and `b` elsewhere.
    #[track_caller]
    pub fn select(self, a: impl Argument<'k>, b: impl Argument<'k>) -> Self {
        let builder = self.builder;
        let (a, b) = (builder.dyn_operand(a), builder.dyn_operand(b));
        self.expect(Scalar::Bool);
        b.expect(a.scalar());
        let is_varying = self.is_varying() || a.is_varying() || b.is_varying();
        let args = [self.id, builder.spread_if(is_varying, a.id), builder.spread_if(is_varying, b.id)];
        builder.dyn_value(Step::Select, Ty { scalar: a.scalar(), is_varying }, &args)
    }

    /// A function of the standard library that keeps its argument's type, such as `abs`, `sqrt` or `exp`.
    #[track_caller]
    pub fn apply(self, function: &str) -> Self {
        let result = self.map(Step::library(function));
        self.builder.note_sees_lanes();
        result
    }

    /// The lesser of two numbers.
    #[track_caller]
    pub fn min(self, other: impl Argument<'k>) -> Self {
        self.combine(Step::library("min"), self.scalar(), other)
    }

    /// The greater of two numbers.
    #[track_caller]
    pub fn max(self, other: impl Argument<'k>) -> Self {
        self.combine(Step::library("max"), self.scalar(), other)
    }
}

macro_rules! reductions {
    ($($method:ident)*) => {
        impl Dyn<'_> {$(
            #[doc = concat!("As [`Val::", stringify!($method), "`].")]
            #[track_caller]
            pub fn $method(self) -> Self {
                let step = Step::library(stringify!($method));
                let result = self.builder.dyn_value(step, Ty::uniform(self.scalar()), &[self.to_varying().id]);
                self.builder.note_sees_lanes();
                result
            }
        )*}
    };
}

reductions!(reduce_add reduce_min reduce_max);

macro_rules! comparisons {
    ($($method:ident $comparison:ident $symbol:literal)*) => {
        impl<'k> Dyn<'k> {$(
            #[doc = concat!("`self ", $symbol, " right`.")]
            #[track_caller]
            pub fn $method(self, right: impl Argument<'k>) -> Self {
                self.expect_kind(is_number, $symbol);
                self.combine(Step::Compare(Comparison::$comparison), Scalar::Bool, right)
            }
        )*}
    };
}

comparisons!(eq Eq "==" ne Ne "!=" lt Lt "<" le Le "<=" gt Gt ">" ge Ge ">=");

macro_rules! binary {
    ($suits:path: $($trait:ident $method:ident $op:ident $symbol:literal),*) => {$(
        impl<'k, R: Argument<'k>> ops::$trait<R> for Dyn<'k> {
            type Output = Self;

            #[track_caller]
            fn $method(self, right: R) -> Self {
                self.expect_kind($suits, $symbol);
                self.combine(Step::Binary(BinaryOp::$op), self.scalar(), right)
            }
        }
    )*};
}

binary!(is_number: Add add Add "+", Sub sub Sub "-", Mul mul Mul "*", Div div Div "/");
binary!(Scalar::is_integer: Rem rem Rem "%", Shl shl Shl "<<", Shr shr Shr ">>");
binary!(is_bitwise: BitAnd bitand And "&", BitOr bitor Or "|", BitXor bitxor Xor "^");

impl ops::Neg for Dyn<'_> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        self.expect_kind(is_signed, "-");
        self.map(Step::Unary(UnaryOp::Neg))
    }
}

impl ops::Not for Dyn<'_> {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        self.expect_kind(is_bitwise, "!");
        self.map(Step::Unary(UnaryOp::Not))
    }
}

impl<'k> DynVar<'k> {
    /// The value that it has here.
    #[track_caller]
    pub fn get(self) -> Dyn<'k> {
        self.0.map(Step::Get)
    }

    /// Changes it, in the lanes that are on.
    #[track_caller]
    pub fn set(self, value: impl Argument<'k>) {
        self.0.write(Step::Set, self.0.scalar(), value);
    }
}

impl<'k> Dyn<'k> {
    /// Writes to this variable or address, which holds a `scalar`.
    #[track_caller]
    fn write(self, step: Step, scalar: Scalar, value: impl Argument<'k>) {
        let value = self.builder.dyn_operand(value);
        value.expect(scalar);
        if !self.is_varying() {
            value.expect_uniform();
        }
        self.builder.write(step, self.is_varying(), self.id, value.id);
    }
}

impl<'k> DynPointer<'k> {
    /// The type of its elements.
    pub fn element(self) -> Type {
        Type::from_scalar(self.pointee.scalar)
    }

    #[track_caller]
    fn at(self, index: impl Argument<'k>) -> Dyn<'k> {
        let builder = self.address.builder;
        let index = builder.dyn_operand(index);
        index.expect_kind(Scalar::is_integer, "[]");
        Dyn {
            builder,
            id: builder.address(self.address.id, index.id, Stored::Uniform, self.pointee.scalar.bytes() as usize),
        }
    }

    #[track_caller]
    fn at_writable(self, index: impl Argument<'k>) -> Dyn<'k> {
        self.address.builder.refuse_if(|_| self.pointee.is_constant, "only a `dyn_mut_pointer` can be stored through");
        self.at(index)
    }

    /// Reads the element at an index, in the lanes that are on.
    #[track_caller]
    pub fn load(self, index: impl Argument<'k>) -> Dyn<'k> {
        let address = self.at(index);
        let ty = Ty { scalar: self.pointee.scalar, is_varying: address.is_varying() };
        address.builder.dyn_value(Step::Load(Stored::Uniform), ty, &[address.id])
    }

    /// Writes the element at an index, in the lanes that are on.
    #[track_caller]
    pub fn store(self, index: impl Argument<'k>, value: impl Argument<'k>) {
        self.at_writable(index).write(Step::Store(Stored::Uniform), self.pointee.scalar, value);
    }

    /// As [`Pointer::store_packed`](super::Pointer::store_packed).
    #[track_caller]
    pub fn store_packed(self, index: impl Argument<'k>, value: impl Argument<'k>) -> Uniform<'k, i32> {
        let address = self.at_writable(index);
        let value = address.builder.dyn_operand(value);
        address.expect_uniform();
        value.expect(self.pointee.scalar);
        address.builder.store_packed(address.id, value.id)
    }
}
