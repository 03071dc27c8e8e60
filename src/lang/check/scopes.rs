//! What names mean, and what to suggest for one that means nothing.

use super::Checker;
use crate::lang::lex::Name;
use crate::lang::stdlib;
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

    fn visible(&self, namespace: Namespace) -> impl Iterator<Item = Name> {
        self.blocks.bindings.keys().chain(self.file.keys()).filter(move |key| key.0 == namespace).map(|key| key.1)
    }
}

/// The fewest insertions, deletions, replacements and swaps of neighbours that turn one word into another.
fn edit_distance(a: &[u8], b: &[u8]) -> usize {
    let mut rows = [vec![0; b.len() + 1], (0..=b.len()).collect(), vec![0; b.len() + 1]];
    for i in 0..a.len() {
        rows[2][0] = i + 1;
        for j in 0..b.len() {
            let replaced = rows[1][j] + usize::from(!a[i].eq_ignore_ascii_case(&b[j]));
            let swapped =
                if i > 0 && j > 0 && a[i] == b[j - 1] && a[i - 1] == b[j] { rows[0][j - 1] + 1 } else { replaced };
            rows[2][j + 1] = replaced.min(swapped).min(rows[1][j + 1] + 1).min(rows[2][j] + 1);
        }
        rows.rotate_left(1);
    }
    rows[1][b.len()]
}

/// Adds the nearest of `known` to an error about `word`, if one is near.
pub(super) fn suggest<'k>(error: Diagnostic, word: &str, known: impl Iterator<Item = &'k str>) -> Diagnostic {
    const LONGEST: usize = 64;
    let most = (word.len() + 1) / 3;
    let similar = known.filter(|other| word.len() <= LONGEST && other.len().abs_diff(word.len()) <= most);
    match similar.map(|other| (edit_distance(word.as_bytes(), other.as_bytes()), other)).min() {
        Some((distance, nearest)) if distance <= most => error.help(format!("did you mean `{nearest}`?")),
        _ => error,
    }
}

/// What to write for a type of C that ISPC does not have.
fn advice_for_c_type(word: &str) -> Option<&'static str> {
    Some(match word {
        "char" | "int8_t" | "uint8_t" => "write `int8` or `uint8`",
        "short" | "int16_t" | "uint16_t" => "write `int16` or `uint16`",
        "int32_t" | "uint32_t" => "write `int32` or `uint32`",
        "long" | "int64_t" | "uint64_t" => "write `int64` or `uint64`",
        "union" => "ISPC has no unions; cast a pointer, or use `intbits` and `floatbits`",
        "volatile" => "ISPC has no `volatile`",
        _ => return None,
    })
}

impl Checker<'_> {
    pub(super) fn scoped<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        self.scopes.blocks.starts.push(self.scopes.blocks.undo.len());
        let checked = check(self);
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
    pub(super) fn half_scoped<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let (checked, declared) = self.scoped(|checker| {
            let start = checker.scopes.blocks.undo.len();
            let checked = check(checker);
            let Blocks { undo, bindings, .. } = &checker.scopes.blocks;
            (checked, undo[start..].iter().map(|(key, _)| (*key, bindings[key])).collect::<Vec<_>>())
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

    /// Whether a value or a function of this name is declared, but too late for the template that is being checked.
    fn is_declared_later(&self, name: Name) -> bool {
        let key = (Namespace::Value, name);
        self.has_later_overload(name) || self.scopes.file.contains_key(&key) && self.scopes.find_in_file(key).is_none()
    }

    /// Adds advice to an error about a name, if a declaration that comes later in the file may be what was meant.
    pub(super) fn mention_later_declaration(&self, error: Diagnostic, name: Name) -> Diagnostic {
        if !self.is_declared_later(name) {
            return error;
        }
        error.help(format!("a template does not see the `{}` that is declared later; move it up", &self.names[name]))
    }

    pub(super) fn report_unknown(&mut self, namespace: Namespace, ident: Ident) {
        /// Past this many errors, the search for a near name is not worth its time.
        const SUGGESTIONS: usize = 20;
        if self.has_gaps {
            return;
        }
        let word = &self.names[ident.name];
        let is_value = namespace == Namespace::Value;
        let error =
            Diagnostic::error(ident.span, format!("unknown {} `{word}`", if is_value { "name" } else { "type" }));
        let declared = || self.scopes.visible(namespace).map(|name| &self.names[name]);
        let error = match advice_for_c_type(word) {
            Some(advice) => error.help(advice),
            None if self.diagnostics.error_count() > SUGGESTIONS => error,
            None if self.is_declared_later(ident.name) => self.mention_later_declaration(error, ident.name),
            None if is_value && self.scopes.find(Namespace::Type, ident.name).is_some() => {
                error.note("this is the name of a type, and a value is needed here")
            }
            None if is_value => {
                let functions = self.overloads.keys().map(|&name| &self.names[name]);
                let builtin = stdlib::names().chain(["programIndex", "programCount", "assert", "assume"]);
                suggest(error, word, declared().chain(functions).chain(builtin.map(|name| -> &str { name })))
            }
            None => suggest(
                error,
                word,
                declared().chain(["float", "double", "int", "uint", "bool", "void", "uniform", "varying"]),
            ),
        };
        self.report(error);
    }
}
