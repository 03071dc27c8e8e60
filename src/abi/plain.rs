//! Rust types that a kernel can share with its host, and the check that one is laid out as the kernel's type is.

use super::Scalar;
use super::interface::{Interface, Type};

/// A Rust type whose layout lanelift knows: a `bool`, a number, a raw pointer, an array of such types, or a struct
/// that [`fields!`](crate::fields) has listed.
///
/// # Safety
///
/// Do not implement it by hand. Its hidden items must describe every field of the type truly.
#[diagnostic::on_unimplemented(note = "list the fields of a struct with `lanelift::fields!({Self} {{ a, b }});`")]
pub unsafe trait Plain: Copy + 'static {
    /// Whether a `bool` is among its parts. Any other part may hold any bits.
    #[doc(hidden)]
    const HAS_BOOL: bool;

    #[doc(hidden)]
    fn shape() -> Shape;
}

/// Makes a struct [`Plain`], by listing all of its fields. The struct must be `Copy`, and should be `#[repr(C)]`.
///
/// ```
/// #[derive(Clone, Copy)]
/// #[repr(C)]
/// struct Particle {
///     position: [f32; 3],
///     id: u32,
/// }
///
/// lanelift::fields!(Particle { position, id });
/// ```
#[macro_export]
macro_rules! fields {
    ($type:path { $($field:tt),+ $(,)? }) => {
        // SAFETY: the offsets and types are the compiler's own, and the pattern below fails if a field is left out.
        unsafe impl $crate::Plain for $type {
            const HAS_BOOL: bool = false $(|| $crate::Shape::field_has_bool(|whole: &Self| &whole.$field))+;

            fn shape() -> $crate::Shape {
                let _lists_every_field = |Self { $($field: _),+ }: Self| ();
                $crate::Shape::of_struct::<Self>()$(.with_field(
                    ::core::stringify!($field),
                    ::core::mem::offset_of!(Self, $field),
                    |whole: &Self| &whole.$field,
                ))+
            }
        }
    };
}

/// The layout of a [`Plain`] type. It is `pub` only because [`fields!`](crate::fields) names it.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Shape {
    pub(crate) name: &'static str,
    pub(crate) size: u64,
    pub(crate) align: u32,
    pub(crate) form: Form,
}

#[derive(Clone, Debug)]
pub(crate) enum Form {
    Scalar(Scalar),
    Pointer,
    /// The element, and how many there are.
    Array(Box<Shape>, u64),
    Struct(Vec<RustField>),
}

#[derive(Clone, Debug)]
pub(crate) struct RustField {
    pub(crate) name: &'static str,
    pub(crate) offset: u64,
    pub(crate) shape: Shape,
}

impl Shape {
    fn new<T>(form: Form) -> Self {
        Self { name: std::any::type_name::<T>(), size: size_of::<T>() as u64, align: align_of::<T>() as u32, form }
    }

    pub fn of_struct<T>() -> Self {
        Self::new::<T>(Form::Struct(Vec::new()))
    }

    /// The function is there only to give the field's type.
    #[must_use]
    pub fn with_field<S, T: Plain>(mut self, name: &'static str, offset: usize, _: fn(&S) -> &T) -> Self {
        if let Form::Struct(fields) = &mut self.form {
            fields.push(RustField { name, offset: offset as u64, shape: T::shape() });
        }
        self
    }

    pub const fn field_has_bool<S, T: Plain>(_: fn(&S) -> &T) -> bool {
        T::HAS_BOOL
    }

    /// The scalar or the pointer that starts at an offset, if one does.
    fn part_at(&self, offset: u64) -> Option<&Shape> {
        match &self.form {
            _ if offset >= self.size => None,
            Form::Scalar(_) | Form::Pointer => (offset == 0).then_some(self),
            Form::Array(element, _) => element.part_at(offset % element.size),
            Form::Struct(fields) => {
                fields.iter().find_map(|field| field.shape.part_at(offset.checked_sub(field.offset)?))
            }
        }
    }

    /// Calls `visit` with each scalar and pointer, and with its offset if the whole is at `start`.
    pub(crate) fn each_part(&self, start: u64, visit: &mut dyn FnMut(u64, &Shape)) {
        match &self.form {
            Form::Scalar(_) | Form::Pointer => visit(start, self),
            Form::Array(element, length) => {
                for index in 0..*length {
                    element.each_part(start + index * element.size, visit);
                }
            }
            Form::Struct(fields) => {
                for field in fields {
                    field.shape.each_part(start + field.offset, visit);
                }
            }
        }
    }

    /// The offsets of its `bool`s.
    pub(crate) fn bool_offsets(&self) -> Vec<usize> {
        let mut offsets = Vec::new();
        self.each_part(0, &mut |offset, part| {
            if matches!(part.form, Form::Scalar(Scalar::Bool)) {
                offsets.push(offset as usize);
            }
        });
        offsets
    }

    /// Checks that this is one value of the kernel's type, or says how the two differ.
    pub(crate) fn check_is(&self, ty: &Type, interface: &Interface) -> Result<(), String> {
        let size = interface.size_of(ty);
        if self.size != size {
            return Err(format!("`{}` has {} bytes, and the kernel's type has {size}", self.name, self.size));
        }
        self.check_names(ty, interface)?;
        Comparison { rust: self, interface }.check(ty, 0, &|| String::new())
    }

    /// Checks that an array of this type is an array of the kernel's.
    pub(crate) fn check_is_element(&self, ty: &Type, interface: &Interface) -> Result<(), String> {
        let element = ty.without_arrays();
        let size = interface.size_of(element);
        match &self.form {
            // Nothing is known of `void`, or of a struct that is only declared.
            _ if size == 0 => Ok(()),
            Form::Array(inner, _) if self.size > size => inner.check_is_element(element, interface),
            // A struct of three floats, for example, can be read as floats.
            _ if self.size > size && self.size.is_multiple_of(size) && !element.is_aggregate() => {
                let row = Type::Array(Box::new(element.clone()), Some((self.size / size) as u32));
                self.check_is(&row, interface)
            }
            _ => self.check_is(element, interface),
        }
    }

    /// Two fields of one type may have been swapped, which only their names can show.
    fn check_names(&self, ty: &Type, interface: &Interface) -> Result<(), String> {
        match (&self.form, ty) {
            (Form::Array(element, _), Type::Array(inner, _)) => element.check_names(inner, interface),
            (Form::Struct(own_fields), &Type::Struct(index)) => {
                for field in interface.structs[index].fields.iter().flatten() {
                    let Some(own) = own_fields.iter().find(|own| own.name == field.name) else { continue };
                    if own.offset != field.offset {
                        return Err(format!(
                            "`{}` is at byte {} of `{}`, and at byte {} of the kernel's struct",
                            field.name, own.offset, self.name, field.offset
                        ));
                    }
                    own.shape.check_names(&field.ty, interface)?;
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

/// Where the part that a closure borrows starts in its whole, unless it borrows something else.
pub(crate) fn offset_of_part<T: Plain, U>(part: impl FnOnce(&T) -> &U) -> Option<usize> {
    // SAFETY: zeros are a value of each scalar and pointer, and a `Plain` type has nothing else.
    let whole = unsafe { Box::<T>::new_zeroed().assume_init() };
    let offset = std::ptr::from_ref(part(&whole)).addr().checked_sub((&raw const *whole).addr())?;
    (offset + size_of::<U>() <= size_of::<T>()).then_some(offset)
}

/// Looks for each scalar of a kernel's type in a Rust type.
struct Comparison<'a> {
    rust: &'a Shape,
    interface: &'a Interface,
}

impl Comparison<'_> {
    /// Of a longer array, only this many elements and the last are compared.
    const MOST_ELEMENTS: u64 = 64;

    /// `path` gives the names that lead to this part of the kernel's type.
    fn check(&self, ty: &Type, offset: u64, path: &dyn Fn() -> String) -> Result<(), String> {
        match ty {
            Type::Struct(index) => {
                for field in self.interface.structs[*index].fields.iter().flatten() {
                    self.check(&field.ty, offset + field.offset, &|| format!("{}.{}", path(), field.name))?;
                }
                Ok(())
            }
            Type::Array(element, length) => self.check_each(element, length.unwrap_or(0), offset, path),
            Type::Vector { element, length, .. } => self.check_each(&Type::Scalar(*element), *length, offset, path),
            Type::Varying(lane) => self.check_each(lane, self.interface.lanes, offset, path),
            _ => self.check_scalar(ty, offset, path),
        }
    }

    fn check_each(&self, element: &Type, count: u32, offset: u64, path: &dyn Fn() -> String) -> Result<(), String> {
        let (count, size) = (u64::from(count), self.interface.size_of(element));
        let last = (count > Self::MOST_ELEMENTS).then(|| count - 1);
        for index in (0..count.min(Self::MOST_ELEMENTS)).chain(last) {
            self.check(element, offset + index * size, &|| format!("{}[{index}]", path()))?;
        }
        Ok(())
    }

    fn check_scalar(&self, ty: &Type, offset: u64, path: &dyn Fn() -> String) -> Result<(), String> {
        let found = self.rust.part_at(offset);
        let agrees = found.is_some_and(|part| match (&part.form, ty) {
            (Form::Pointer | Form::Scalar(Scalar::U64), Type::Pointer(_) | Type::Reference(_)) => true,
            (Form::Scalar(Scalar::U32), Type::Enum(_)) => true,
            (Form::Scalar(Scalar::U16), Type::Scalar(Scalar::F16)) => true,
            (Form::Scalar(Scalar::U8), Type::Scalar(Scalar::Bool)) => true,
            (Form::Scalar(scalar), _) => ty.scalar() == Some(*scalar),
            _ => false,
        });
        if agrees {
            return Ok(());
        }
        let (wanted, path) = (ty.scalar().map_or("pointer", Scalar::name), path());
        let named = if path.is_empty() { String::new() } else { format!(" `{}`", path.trim_start_matches('.')) };
        let found = found.map_or("no field".into(), |part| format!("`{}`", part.name));
        Err(format!("at byte {offset} the kernel has the {wanted}{named}, and `{}` has {found}", self.rust.name))
    }
}

macro_rules! scalars {
    ($($type:ty: $scalar:ident),*) => {$(
        // SAFETY: it is this scalar.
        unsafe impl Plain for $type {
            const HAS_BOOL: bool = matches!(Scalar::$scalar, Scalar::Bool);

            fn shape() -> Shape {
                Shape::new::<Self>(Form::Scalar(Scalar::$scalar))
            }
        }
    )*};
}

scalars!(bool: Bool, i8: I8, u8: U8, i16: I16, u16: U16, i32: I32, u32: U32, i64: I64, u64: U64);
scalars!(isize: I64, usize: U64, f32: F32, f64: F64);

// SAFETY: it is one address, of any bits.
unsafe impl<T: 'static> Plain for *const T {
    const HAS_BOOL: bool = false;

    fn shape() -> Shape {
        Shape::new::<Self>(Form::Pointer)
    }
}

// SAFETY: it is one address, of any bits.
unsafe impl<T: 'static> Plain for *mut T {
    const HAS_BOOL: bool = false;

    fn shape() -> Shape {
        Shape::new::<Self>(Form::Pointer)
    }
}

// SAFETY: an array is its elements, with nothing between them.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {
    const HAS_BOOL: bool = T::HAS_BOOL;

    fn shape() -> Shape {
        Shape::new::<Self>(Form::Array(Box::new(T::shape()), N as u64))
    }
}
