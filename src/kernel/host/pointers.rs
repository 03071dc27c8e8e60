//! Pointers, and what they can lead to: a host's arrays and structs, tables, local arrays and a module's variables.

use super::record::{Callee, Id, Pointee, State, Step, Ty, is_identifier};
use super::types::sealed::Sealed;
use super::{
    Builder, Element, Fits, Integer, Number, Operand, PerGang, PerLane, Uniform, Val, Var, Variability, Varying,
};
use crate::abi::{Plain, offset_of_part};
use crate::ir::Op;
use crate::kernel::{Scalar, Stored};
use std::fmt;
use std::marker::PhantomData;

/// The most bytes that a local array may have, for one lane.
const MOST_ARRAY_BYTES: u64 = 4 << 20;

/// `*const T` or `*mut T`, where `T` is [`Plain`].
pub trait RawPointer: Sealed + Plain {
    /// `T`.
    type Target: Plain;
    /// The same kind of pointer, to a `U`.
    type To<U: Plain>: RawPointer<Target = U>;
    #[doc(hidden)]
    const IS_CONSTANT: bool;
}

impl<T: Plain> RawPointer for *const T {
    type Target = T;
    type To<U: Plain> = *const U;
    const IS_CONSTANT: bool = true;
}

impl<T: Plain> RawPointer for *mut T {
    type Target = T;
    type To<U: Plain> = *mut U;
    const IS_CONSTANT: bool = false;
}

/// A `*const T` or a `*mut T`: one for the gang, or one for each lane. Two pointers may overlap.
#[derive(Clone, Copy)]
pub struct Pointer<'k, P, V = PerGang>(pub(super) Val<'k, P, V>);

/// The variability of an element of a pointer of `V`, at the index `X`.
type At<'k, V, I, X> = <V as Variability>::With<<X as Operand<'k, I>>::Variability>;

/// An array of which each lane has its own.
#[derive(Clone, Copy, Debug)]
pub struct VaryingArray<'k, T> {
    start: Uniform<'k, u64>,
    element: PhantomData<T>,
}

impl<'k> Builder<'k> {
    /// The address of an element, which is varying if the pointer or the index is.
    #[track_caller]
    pub(super) fn address(self, pointer: Id, index: Id, stored: Stored, bytes: usize) -> Id {
        let is_varying = self.ty(pointer).is_varying || self.ty(index).is_varying;
        self.record(
            Step::Address(stored, bytes as u64),
            Some(Ty { scalar: Scalar::U64, is_varying }),
            &[pointer, index],
        )
    }

    #[track_caller]
    fn new_pointer<P>(self, step: Step) -> Pointer<'k, P> {
        Pointer(self.wrap(self.record(step, Some(Ty::uniform(Scalar::U64)), &[])))
    }

    /// A table of constants. A short one can be looked up in registers.
    #[track_caller]
    pub fn table<T: Element>(self, elements: &[T]) -> Pointer<'k, *const T> {
        let bytes = elements.iter().flat_map(|element| element.bits().to_le_bytes().into_iter().take(size_of::<T>()));
        self.new_pointer(Step::Table(bytes.collect(), align_of::<T>() as u32))
    }

    #[track_caller]
    fn array<T: Plain>(self, stored: Stored, length: usize) -> Pointer<'k, *mut T> {
        let bytes = (length as u64).saturating_mul(size_of::<T>() as u64);
        self.refuse_if(|_| bytes > MOST_ARRAY_BYTES, "a local array is past the limit of 4 MiB");
        self.refuse_if(|_| align_of::<T>() > 4096, "an alignment is past the limit of 4096");
        self.new_pointer(Step::Array(stored, bytes, align_of::<T>() as u32))
    }

    /// A local array that the lanes share. Its elements hold anything until they are written.
    #[track_caller]
    pub fn uniform_array<T: Plain>(self, length: usize) -> Pointer<'k, *mut T> {
        self.array(Stored::Uniform, length)
    }

    /// A local array for each lane. Its elements hold anything until they are written.
    #[track_caller]
    pub fn varying_array<T: Element>(self, length: usize) -> VaryingArray<'k, T> {
        VaryingArray { start: self.wrap(self.array::<T>(Stored::Varying, length).0.id), element: PhantomData }
    }

    /// A variable of the module, which starts as zeros. All kernels that name it share it, and the host has
    /// [`Module::global`](crate::Module::global).
    #[track_caller]
    pub fn global<T: Plain>(self, name: &str) -> Pointer<'k, *mut T> {
        self.refuse_if(|_: &State| !is_identifier(name), "a variable's name is not an identifier");
        self.refuse_if(|_| size_of::<T>() > 256 << 20, "a variable is past the limit of 256 MiB");
        let position = self.state.borrow().function.globals.len();
        self.state.borrow_mut().function.globals.push((name.into(), T::shape()));
        self.new_pointer(Step::Global(position))
    }

    /// Gives how many values it has written.
    #[track_caller]
    pub(super) fn store_packed(self, address: Id, value: Id) -> Uniform<'k, i32> {
        let pointee = Pointee { scalar: self.ty(value).scalar, stored: Stored::Uniform, is_constant: false };
        let step = Step::Call(Callee::Library([Some(pointee)].into()), "packed_store_active".into());
        let count = self.value(step, &[address, self.spread_if(true, value)]);
        self.note_sees_lanes();
        count
    }
}

impl<'k, P: RawPointer, V: Variability> Pointer<'k, P, V> {
    fn retyped<Q, W>(self, id: Id) -> Pointer<'k, Q, W> {
        Pointer(self.0.builder.wrap(id))
    }

    /// The pointer to the element at an index, which may be negative.
    #[track_caller]
    #[expect(clippy::should_implement_trait, reason = "it is named after the method of Rust's pointers")]
    pub fn add<I: Integer, X: Operand<'k, I>>(self, index: X) -> Pointer<'k, P, At<'k, V, I, X>> {
        let builder = self.0.builder;
        self.retyped(builder.address(self.0.id, index.to_val(builder).id, Stored::Uniform, size_of::<P::Target>()))
    }

    /// The same address, as a pointer to another type. One to an array becomes one to its elements so.
    pub fn cast<U: Plain>(self) -> Pointer<'k, P::To<U>, V> {
        self.retyped(self.0.id)
    }

    /// The same address, as a `*const`.
    pub fn cast_const(self) -> Pointer<'k, *const P::Target, V> {
        self.retyped(self.0.id)
    }

    /// The pointer to a part of its target, as in `particle.field(|p| &p.position[1])`.
    #[track_caller]
    pub fn field<U: Plain>(self, part: impl FnOnce(&P::Target) -> &U) -> Pointer<'k, P::To<U>, V> {
        let (builder, offset) = (self.0.builder, offset_of_part(part));
        builder.refuse_if(|_| offset.is_none(), "the closure of `field` must give a part of its argument");
        self.retyped(builder.address(self.0.id, builder.constant(offset.unwrap_or(0)).id, Stored::Uniform, 1))
    }

    /// Its address, as a number.
    pub fn addr(self) -> Val<'k, usize, V> {
        self.0.builder.wrap(self.0.id)
    }

    /// How many elements it is after another pointer.
    #[track_caller]
    pub fn offset_from<W: Variability>(self, origin: Pointer<'k, P, W>) -> Val<'k, isize, W::With<V>> {
        let bytes: Val<'k, isize, W::With<V>> = self.addr().combine(Step::Op(Op::Sub), origin.addr());
        bytes / size_of::<P::Target>().max(1).cast_signed()
    }
}

impl<'k, T: Element, P: RawPointer<Target = T>, V: Variability> Pointer<'k, P, V> {
    /// Reads its target, in the lanes that are on.
    #[track_caller]
    pub fn read(self) -> Val<'k, T, V> {
        self.0.builder.value(Step::Load(Stored::Uniform), &[self.0.id])
    }

    /// Reads the element at an index, in the lanes that are on.
    #[track_caller]
    pub fn load<I: Integer, X: Operand<'k, I>>(self, index: X) -> Val<'k, T, At<'k, V, I, X>> {
        self.add(index).read()
    }
}

impl<'k, T: Element, V: Variability> Pointer<'k, *mut T, V> {
    /// Writes its target, in the lanes that are on.
    #[track_caller]
    pub fn write(self, value: impl Operand<'k, T, Variability: Fits<V>>) {
        let builder = self.0.builder;
        builder.write(Step::Store(Stored::Uniform), V::IS_VARYING, self.0.id, value.to_val(builder).id);
    }

    /// Writes the element at an index, in the lanes that are on.
    #[track_caller]
    pub fn store<I: Integer, X: Operand<'k, I>>(
        self,
        index: X,
        value: impl Operand<'k, T, Variability: Fits<At<'k, V, I, X>>>,
    ) {
        self.add(index).write(value);
    }
}

impl<'k, Q: RawPointer, P: RawPointer<Target = Q>, V: Variability> Pointer<'k, P, V> {
    /// Reads its target, which is itself a pointer.
    #[track_caller]
    pub fn read_pointer(self) -> Pointer<'k, Q, V> {
        self.retyped(self.cast::<usize>().read().id)
    }
}

impl<'k, Q: RawPointer, V: Variability> Pointer<'k, *mut Q, V> {
    /// Writes its target, which is itself a pointer.
    #[track_caller]
    pub fn write_pointer<W: Variability + Fits<V>>(self, pointer: Pointer<'k, Q, W>) {
        self.cast::<usize>().write(pointer.addr());
    }
}

impl<'k, T: Number, P: RawPointer<Target = T>> Pointer<'k, P> {
    /// Gives the lanes that are on the elements from an index on, one after another. Also gives how many they are.
    #[track_caller]
    pub fn load_packed<I: Integer>(
        self,
        index: impl Operand<'k, I, Variability = PerGang>,
    ) -> (Varying<'k, T>, Uniform<'k, i32>) {
        let (builder, scalar) = (self.0.builder, T::SCALAR.0);
        let loaded = builder.varying_array::<T>(1);
        let from = Pointee { scalar, stored: Stored::Uniform, is_constant: true };
        let to = Pointee { scalar, stored: Stored::Varying, is_constant: false };
        let step = Step::Call(Callee::Library([Some(from), Some(to)].into()), "packed_load_active".into());
        let count = builder.value(step, &[self.add(index).0.id, loaded.start.id]);
        builder.note_sees_lanes();
        (loaded.load(0), count)
    }
}

impl<'k, T: Number> Pointer<'k, *mut T> {
    /// Writes the values of the lanes that are on from an index on, one after another. Gives how many they are.
    #[track_caller]
    pub fn store_packed<I: Integer>(
        self,
        index: impl Operand<'k, I, Variability = PerGang>,
        value: impl Operand<'k, T>,
    ) -> Uniform<'k, i32> {
        let builder = self.0.builder;
        builder.store_packed(self.add(index).0.id, value.to_val(builder).id)
    }

    /// Appends the values of the lanes that are on to the first `length` elements, and adds their count to that.
    #[track_caller]
    pub fn push_packed<I: Integer>(self, length: Var<'k, I, PerGang>, value: impl Operand<'k, T>) {
        let count = self.store_packed(length.get(), value);
        length.set(length.get() + count.cast::<I>());
    }
}

impl<'k, V: Variability> Val<'k, usize, V> {
    /// The pointer with this address. It undoes [`Pointer::addr`].
    pub fn to_pointer<P: RawPointer>(self) -> Pointer<'k, P, V> {
        Pointer(self.builder.wrap(self.id))
    }
}

impl<'k, T: Element> VaryingArray<'k, T> {
    #[track_caller]
    fn address<I: Integer>(self, index: impl Operand<'k, I>) -> Id {
        let builder = self.start.builder;
        builder.address(self.start.id, index.to_val(builder).id, Stored::Varying, size_of::<T>())
    }

    /// Reads each lane's own element at an index.
    #[track_caller]
    pub fn load<I: Integer>(self, index: impl Operand<'k, I>) -> Varying<'k, T> {
        self.start.builder.value::<T, PerLane>(Step::Load(Stored::Varying), &[self.address(index)])
    }

    /// Writes each lane's own element at an index, in the lanes that are on.
    #[track_caller]
    pub fn store<I: Integer>(self, index: impl Operand<'k, I>, value: impl Operand<'k, T>) {
        let builder = self.start.builder;
        builder.write(Step::Store(Stored::Varying), true, self.address(index), value.to_val(builder).id);
    }
}

impl<P, V> fmt::Debug for Pointer<'_, P, V> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Pointer").field(&self.0).finish()
    }
}
