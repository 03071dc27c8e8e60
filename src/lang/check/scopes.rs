//! What names mean.
//!
//! A name is looked up in the open blocks, then in the file, and last in the library's prelude. Functions are not
//! here: `overload_sets.rs` has those.

use super::Checker;
use crate::lang::lex::Name;
use crate::lang::syntax::Ident;
use crate::lang::typed::{GlobalId, LocalId};
use crate::lang::types::Ty;
use crate::source::Span;
use crate::source::diagnostic::Diagnostic;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Namespace {
    Value,
    Type,
    /// The names that follow `struct` and `enum`.
    Tag,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Entity {
    Local(LocalId),
    Global(GlobalId),
    /// An enumerator, or a template's parameter.
    Constant(Ty, u64),
    Type(Ty),
}

/// Whose code is being checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Author {
    #[default]
    File,
    /// The library cannot see the file's names.
    Library,
}

/// How much of the file the code that is being checked can see, as the numbers of the last items in view.
///
/// Both are the current item's, except in an instance of a template, which is checked after the whole file.
#[derive(Clone, Copy, Default)]
pub(super) struct View {
    /// For variables, types and functions.
    pub(super) names: usize,
    /// For the functions that define operators.
    pub(super) operators: usize,
}

type Key = (Namespace, Name);

#[derive(Clone, Copy)]
pub(super) struct Binding {
    pub(super) entity: Entity,
    pub(super) span: Span,
    depth: usize,
}

/// The scopes inside a function or a template.
#[derive(Default)]
struct Blocks {
    bindings: FxHashMap<Key, Binding>,
    /// Each declaration, with the binding that it hid.
    undo: Vec<(Key, Option<Binding>)>,
    /// Where in `undo` each open scope begins.
    starts: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Scopes {
    blocks: Blocks,
    /// Each meaning that the file has given to a name, in order, with the number of the item that gave it.
    file: FxHashMap<Key, SmallVec<[(usize, Binding); 1]>>,
    library: FxHashMap<Key, Binding>,
    author: Author,
    pub(super) view: View,
}

impl Scopes {
    pub(super) fn in_library(&self) -> bool {
        self.author == Author::Library
    }

    pub(super) fn is_outermost(&self) -> bool {
        self.blocks.starts.is_empty()
    }

    pub(super) fn find(&self, namespace: Namespace, name: Name) -> Option<Binding> {
        let key = (namespace, name);
        let in_file = || if self.in_library() { None } else { self.find_in_file(key) };
        self.blocks.bindings.get(&key).or_else(in_file).or_else(|| self.library.get(&key)).copied()
    }

    fn find_in_file(&self, key: Key) -> Option<&Binding> {
        let meanings = self.file.get(&key)?;
        let in_view = meanings.partition_point(|&(item, _)| item <= self.view.names);
        meanings[..in_view].last().map(|(_, binding)| binding)
    }

    /// Looks in the innermost scope alone.
    pub(super) fn find_here(&self, namespace: Namespace, name: Name) -> Option<Binding> {
        let key = (namespace, name);
        let binding = match (self.is_outermost(), self.in_library()) {
            (false, _) => self.blocks.bindings.get(&key),
            (true, false) => self.find_in_file(key),
            (true, true) => self.library.get(&key),
        };
        binding.filter(|binding| binding.depth == self.blocks.starts.len()).copied()
    }

    pub(super) fn bind(&mut self, namespace: Namespace, ident: Ident, entity: Entity) {
        let (key, binding) =
            ((namespace, ident.name), Binding { entity, span: ident.span, depth: self.blocks.starts.len() });
        if !self.is_outermost() {
            let hidden = self.blocks.bindings.insert(key, binding);
            self.blocks.undo.push((key, hidden));
        } else if self.in_library() {
            self.library.insert(key, binding);
        } else {
            self.file.entry(key).or_default().push((self.view.names, binding));
        }
    }

    /// Whether the file declares a value of this name, but only after the template that is being checked.
    pub(super) fn has_only_later_value(&self, name: Name) -> bool {
        let key = (Namespace::Value, name);
        self.file.contains_key(&key) && self.find_in_file(key).is_none()
    }

    pub(super) fn visible(&self, namespace: Namespace) -> impl Iterator<Item = Name> {
        self.blocks.bindings.keys().chain(self.file.keys()).filter(move |key| key.0 == namespace).map(|key| key.1)
    }
}

impl Checker<'_> {
    pub(super) fn scoped<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        self.scopes.blocks.starts.push(self.scopes.blocks.undo.len());
        let outer = self.function.scope;
        self.function.scope = self.function.body.scopes.push(outer);
        let checked = check(self);
        self.function.scope = outer;
        let blocks = &mut self.scopes.blocks;
        let start = blocks.starts.pop().unwrap_or(0);
        for (key, hidden) in blocks.undo.drain(start..).rev() {
            match hidden {
                Some(binding) => blocks.bindings.insert(key, binding),
                None => blocks.bindings.remove(&key),
            };
        }
        checked
    }

    /// Like [`Self::scoped`], but the names that are declared stay in the enclosing scope, unless it has them already.
    pub(super) fn scoped_with_lasting_names<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let mut declared = Vec::new();
        let outer = self.function.scope;
        let checked = self.scoped(|checker| {
            checker.function.scope = outer;
            let start = checker.scopes.blocks.undo.len();
            let checked = check(checker);
            let blocks = &checker.scopes.blocks;
            for (key, _) in &blocks.undo[start..] {
                declared.push((*key, blocks.bindings[key]));
            }
            checked
        });
        for ((namespace, name), Binding { entity, span, .. }) in declared {
            if self.scopes.find_here(namespace, name).is_none() {
                self.scopes.bind(namespace, Ident { name, span }, entity);
            }
        }
        checked
    }

    /// Checks something that stands outside every function, in the file or in the library.
    pub(super) fn outermost<T>(&mut self, author: Author, check: impl FnOnce(&mut Self) -> T) -> T {
        let blocks = std::mem::take(&mut self.scopes.blocks);
        let outer = std::mem::replace(&mut self.scopes.author, author);
        let checked = check(self);
        (self.scopes.blocks, self.scopes.author) = (blocks, outer);
        checked
    }

    /// Gives a name to a value in the innermost scope, which must not have it yet.
    pub(super) fn declare_value(&mut self, ident: Ident, entity: Entity) {
        if let Some(earlier) = self.scopes.find_here(Namespace::Value, ident.name) {
            self.report_redefinition(ident, earlier.span);
        }
        self.scopes.bind(Namespace::Value, ident, entity);
    }

    pub(super) fn report_redefinition(&mut self, ident: Ident, earlier: Span) {
        let message = format!("`{}` is defined twice", &self.names[ident.name]);
        self.report(Diagnostic::error(ident.span, message).label(earlier, "first defined here"));
    }
}
