//! The functions and templates that share a name, and which of them a call need try.
//!
//! A file can give one name thousands of overloads, typically one for each of its structs. So neither a declaration
//! nor a call goes through all of them. A declaration finds an earlier one of the same function by its [`Heading`].
//! A call looks up the struct or enum in an argument's type, since such an argument converts to no other struct or
//! enum.

use super::Checker;
use super::templates::TemplateId;
use crate::lang::lex::Name;
use crate::lang::typed::{Expr, FunctionId};
use crate::lang::types::{Shape, SignatureId, Ty, Types};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Overload {
    Function(FunctionId),
    Template(TemplateId),
}

pub(super) type Overloads = SmallVec<[Overload; 32]>;

/// What two declarations of a name have in common if they declare the same overload.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Heading {
    /// The types of the parameters.
    Function(SmallVec<[Ty; 4]>),
    /// The number of template parameters, and the signatures that two arbitrary sets of values give.
    Template(usize, [Option<SignatureId>; 2]),
}

struct Entry {
    overload: Overload,
    /// The number of the file's item that first declares it.
    item: usize,
}

/// The file's overloads of one name. The maps hold positions in `entries`.
#[derive(Default)]
pub(super) struct OverloadSet {
    entries: Vec<Entry>,
    by_heading: FxHashMap<Heading, usize>,
    /// For the position of a parameter and a [`named_type`], the overloads that have that type there.
    by_param: FxHashMap<(usize, Option<Shape>), SmallVec<[usize; 2]>>,
    /// The one that C sees under the plain name.
    plain: Option<FunctionId>,
    has_default_arguments: bool,
}

impl OverloadSet {
    fn with_param(&self, position: usize, named: Option<Shape>) -> &[usize] {
        self.by_param.get(&(position, named)).map_or(&[], |entries| entries)
    }

    /// The entries that could take an argument at this position whose type is built on `named`. The second list is
    /// of parameters such as `int`, `void *` and a template's `T`.
    fn accepting(&self, position: usize, named: Option<Shape>) -> [&[usize]; 2] {
        let same = if named.is_some() { self.with_param(position, named) } else { &[] };
        [same, self.with_param(position, None)]
    }
}

/// The struct or enum that a type is, or that it leads to through pointers, references and arrays.
fn named_type(types: &Types, mut ty: Ty) -> Option<Shape> {
    loop {
        match ty.shape {
            Shape::Pointer(inner) | Shape::Reference(inner) | Shape::Array(inner, _) => ty = types[inner],
            Shape::Struct(_) | Shape::Enum(_) => return Some(ty.shape),
            _ => return None,
        }
    }
}

/// Declarations.
impl Checker<'_> {
    /// The overload that an earlier declaration with this heading made, which is now declared again.
    pub(super) fn redeclared_overload(&mut self, name: Name, heading: &Heading) -> Option<Overload> {
        let set = self.overloads.get_mut(&name)?;
        let entry = &mut set.entries[*set.by_heading.get(heading)?];
        // A template's body is checked last, so a prototype inside it can be the first in the file.
        entry.item = entry.item.min(self.scopes.view.names);
        Some(entry.overload)
    }

    /// `params` has the type of each parameter. That of a template is one that it has for some values.
    pub(super) fn add_overload(&mut self, name: Name, overload: Overload, heading: Option<Heading>, params: &[Ty]) {
        let set = self.overloads.entry(name).or_default();
        let entry = set.entries.len();
        set.entries.push(Entry { overload, item: self.scopes.view.names });
        if let Some(heading) = heading {
            set.by_heading.insert(heading, entry);
        }
        for (position, &param) in params.iter().enumerate() {
            set.by_param.entry((position, named_type(&self.program.types, param))).or_default().push(entry);
        }
    }

    /// Records what the latest declaration of a function has said of it.
    pub(super) fn update_overload(&mut self, id: FunctionId) {
        let function = &self.program.functions[id];
        let set = self.overloads.entry(function.name).or_default();
        set.has_default_arguments |= !function.defaults.is_empty();
        if function.visibility.has_plain_name() {
            set.plain = Some(id);
        }
    }

    /// The function that C sees under this name.
    pub(super) fn plain_overload(&self, name: Name) -> Option<FunctionId> {
        self.overloads.get(&name)?.plain
    }
}

/// Look-ups. They give only what the code that is being checked can see.
impl Checker<'_> {
    /// The file's overloads of a name, and the number of the last item whose declarations are in view.
    fn file_overloads(&self, name: Name) -> Option<(&OverloadSet, usize)> {
        if self.scopes.in_library() {
            return None;
        }
        let is_operator = self.names[name]
            .strip_prefix("operator")
            .is_some_and(|symbol| symbol.starts_with(|first: char| first != '_' && first.is_ascii_punctuation()));
        let view = self.scopes.view;
        Some((self.overloads.get(&name)?, if is_operator { view.operators } else { view.names }))
    }

    fn visible_overloads(&self, name: Name) -> impl Iterator<Item = Overload> {
        self.file_overloads(name).into_iter().flat_map(|(set, last_item)| {
            set.entries.iter().filter(move |entry| entry.item <= last_item).map(|entry| entry.overload)
        })
    }

    /// Whether the file has a function of this name that is declared too late for the template being checked.
    pub(super) fn has_later_overload(&self, name: Name) -> bool {
        self.file_overloads(name).is_some_and(|(set, last_item)| set.entries.iter().any(|entry| entry.item > last_item))
    }

    pub(super) fn names_functions(&mut self, name: Name) -> bool {
        self.visible_overloads(name).next().is_some() || !self.library_overloads(name).is_empty()
    }

    /// The file's functions of this name, and then the library's.
    pub(super) fn overloads_of(&mut self, name: Name) -> Overloads {
        let mut all: Overloads = self.visible_overloads(name).collect();
        all.extend_from_slice(self.library_overloads(name));
        all
    }

    /// The function of this name, if nothing else has the name.
    pub(super) fn only_function(&mut self, name: Name) -> Option<FunctionId> {
        let mut first_few: Overloads = self.visible_overloads(name).take(2).collect();
        first_few.extend_from_slice(self.library_overloads(name));
        if let [Overload::Function(only)] = first_few[..] { Some(only) } else { None }
    }

    /// The file's function whose parameters have just these types. Gives nothing if the name has default arguments,
    /// as a function with more parameters could then match as well.
    pub(super) fn only_exact_overload(&self, name: Name, types: &[Ty]) -> Option<FunctionId> {
        let (set, last_item) = self.file_overloads(name).filter(|(set, _)| !set.has_default_arguments)?;
        let entry = &set.entries[*set.by_heading.get(&Heading::Function(types.into()))?];
        match entry.overload {
            Overload::Function(id) if entry.item <= last_item => Some(id),
            _ => None,
        }
    }

    /// Like [`Self::overloads_of`], without most of those that cannot take these arguments.
    pub(super) fn plausible_overloads(&mut self, name: Name, args: &[Expr]) -> Overloads {
        let Some((set, last_item)) = self.file_overloads(name) else { return self.overloads_of(name) };
        // Each argument has a list of the overloads that could take it, and the shortest list is enough. A null
        // pointer converts to a pointer of any type, so it rules nothing out.
        let length = |[same, general]: [&[usize]; 2]| same.len() + general.len();
        let mut shortest = None;
        for (position, arg) in args.iter().enumerate() {
            let accepting = set.accepting(position, named_type(self.types(), arg.ty));
            if !arg.is_null(self) && shortest.is_none_or(|shortest| length(accepting) < length(shortest)) {
                shortest = Some(accepting);
            }
        }
        let Some([same, general]) = shortest else { return self.overloads_of(name) };
        let mut positions: SmallVec<[usize; 32]> = same.iter().chain(general).copied().collect();
        positions.sort_unstable();

        let mut plausible = Overloads::new();
        for position in positions {
            let entry = &set.entries[position];
            if entry.item <= last_item {
                plausible.push(entry.overload);
            }
        }
        plausible.extend_from_slice(self.library_overloads(name));
        plausible
    }
}
