//! The standard library, read only as far as a program needs it, and the built-ins that it is written over.
//!
//! The heads of a name's functions are parsed when the name is first looked up, and a body when it is first called.

use super::Checker;
use super::overload_sets::Overload;
use super::scopes::Author;
use crate::ir::{Align, Combine, Locality, Mem, Op};
use crate::lang::lex::{self, Name, Token};
use crate::lang::parse::{Parser, Progress, Roles};
use crate::lang::syntax::{self, Ident, Item, TypeName};
use crate::lang::typed::{Call, Expr, ExprKind, FunctionId, Visibility};
use crate::lang::types::Variability;
use crate::lang::{MathLibrary, stdlib};
use crate::source::Span;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(super) struct Library {
    /// Those of the prelude's names.
    pub(super) roles: Roles,
    overloads: FxHashMap<Name, Vec<Overload>>,
    /// The heads and the text of the bodies that have not been checked.
    unchecked: FxHashMap<FunctionId, (syntax::Function, &'static str)>,
}

/// The operation that `__builtin` knows by a name.
fn operation(name: &str) -> Option<Op> {
    let combine = |name| Combine::ALL.into_iter().find(|combine| combine.op().name() == name);
    let streaming = Mem { streaming: true, ..Mem::default() };
    match name {
        "compress_store" => Some(Op::CompressStore(Mem::default())),
        "unroll_fully" => Some(Op::Unroll(0)),
        "nonempty_masked_load" => Some(Op::MaskedLoad(Mem { some_active: true, ..Mem::default() })),
        "masked_store" => Some(Op::MaskedStore(Mem::default())),
        "streaming_load" => Some(Op::Load(streaming)),
        "streaming_store" => Some(Op::Store(streaming)),
        "prefetch_l1" => Some(Op::Prefetch(Locality::L1)),
        "prefetch_l2" => Some(Op::Prefetch(Locality::L2)),
        "prefetch_l3" => Some(Op::Prefetch(Locality::L3)),
        "prefetch_once" => Some(Op::Prefetch(Locality::Once)),
        "prefetch_write" => Some(Op::Prefetch(Locality::Write)),
        _ if let Some(&plain) = Op::PLAIN.iter().find(|op| op.name() == name) => Some(plain),
        _ if let Some(bytes) = name.strip_prefix("streaming_store_a") => {
            Some(Op::Store(Mem { align: Align::of(bytes.parse().ok()?), ..streaming }))
        }
        _ if let Some(rest) = name.strip_prefix("reduce_") => combine(rest).map(Op::Reduce),
        _ if let Some(rest) = name.strip_prefix("atomic_") => combine(rest).map(Op::Atomic),
        _ => None,
    }
}

impl Checker<'_> {
    pub(super) fn is_library(&self, id: FunctionId) -> bool {
        self.program.functions[id].visibility == Visibility::Library
    }

    fn library_tokens(&mut self, text: &'static str) -> Vec<Token> {
        lex::tokenize(text, self.sources.add_library(text), self.names)
    }

    fn library_parser<'p>(&'p mut self, tokens: &'p [Token]) -> Parser<'p> {
        Parser::for_library(tokens, self.names, &mut self.library.roles, self.diagnostics)
    }

    pub(super) fn declare_prelude(&mut self) {
        let tokens = self.library_tokens(stdlib::PRELUDE);
        let mut progress = Progress::default();
        self.outermost(Author::Library, |checker| {
            while let Ok(Some(item)) = checker.library_parser(&tokens).next_item(&mut progress) {
                checker.item(&item);
            }
        });
    }

    pub(super) fn library_overloads(&mut self, name: Name) -> &[Overload] {
        if !self.library.overloads.contains_key(&name) {
            let texts =
                if self.options.stdlib { stdlib::overloads(&self.names[name], self.options.math_library) } else { &[] };
            let declare_all =
                |checker: &mut Self| texts.iter().filter_map(|text| checker.declare_library_function(text)).collect();
            let overloads = self.outermost(Author::Library, declare_all);
            self.library.overloads.insert(name, overloads);
        }
        &self.library.overloads[&name]
    }

    fn declare_library_function(&mut self, text: &stdlib::Overload) -> Option<Overload> {
        let tokens = self.library_tokens(text.head());
        match self.library_parser(&tokens).library_head()? {
            Item::Template(template) => Some(Overload::Template(self.add_template(template, Some(text.body())))),
            Item::Function(head) => {
                let signature = self.signature_of(&head)?;
                let id = self.declare_function(&head.specifiers, &head.declarator, signature)?;
                self.library.unchecked.insert(id, (head, text.body()));
                Some(Overload::Function(id))
            }
            _ => None,
        }
    }

    pub(super) fn parse_library_body(
        &mut self,
        text: &'static str,
        types: impl Iterator<Item = Name>,
    ) -> Vec<syntax::Stmt> {
        let tokens = self.library_tokens(text);
        self.library_parser(&tokens).library_body(types)
    }

    /// Checks the body of a function, if it is the library's.
    pub(super) fn check_library_body(&mut self, id: FunctionId) {
        if let Some((head, text)) = self.library.unchecked.remove(&id) {
            let statements = self.parse_library_body(text, std::iter::empty());
            self.outermost(Author::Library, |checker| {
                checker.check_body(id, head.declarator.params().unwrap_or_default(), &statements)
            });
        }
    }

    /// A call of a library function, for a client that has no source text.
    pub(in crate::lang) fn library_call(&mut self, name: &str, args: Vec<Expr>) -> Option<Call> {
        let (name, span) = (self.names.intern(name), Span::NONE);
        let id = self.resolve(Ident { name, span }, None, &args, span)?;
        let call = self.direct_call(id, args, span);
        self.check_referenced();
        Some(call)
    }

    /// A fact about the target or the command line, which the library reads as a constant.
    fn option(&self, name: &str) -> Option<u32> {
        let options = self.options;
        Some(match name.strip_prefix("option_")? {
            "math_system" => (options.math_library == MathLibrary::System).into(),
            "math_fast" => (options.math_library == MathLibrary::Fast).into(),
            "fast_math" => options.fast_math.into(),
            "has_fma" => options.has_fma.into(),
            "has_random_numbers" => options.has_random_numbers.into(),
            "vector_bytes" => options.vector_bytes,
            "estimate_bits" => options.estimate_bits,
            "flush_denormal_bits" => options.flush_denormal_bits,
            "windows" => options.windows.into(),
            "bsd" => options.bsd.into(),
            _ => return None,
        })
    }

    /// `__builtin(type, name, arguments...)`
    pub(super) fn builtin(&mut self, ty: &TypeName, name: Name, args: &[syntax::Expr], span: Span) -> Expr {
        if !self.scopes.in_library() {
            return self.fail(span, "only the standard library can use `__builtin`");
        }
        let ty = self.type_name(ty).bound(Variability::Varying);
        if let Some(value) = self.option(&self.names[name]) {
            return Expr::bits(ty, value.into(), span);
        }
        if let ("call_c", [syntax::Expr { kind: syntax::ExprKind::Name(symbol), .. }, args @ ..]) =
            (&self.names[name], args)
        {
            return Expr::new(ExprKind::CallC(*symbol, args.iter().map(|arg| self.value(arg)).collect()), ty, span);
        }
        let Some(op) = operation(&self.names[name]) else {
            return self.fail(span, format!("there is no built-in `{}`", &self.names[name]));
        };
        Expr::new(ExprKind::Builtin(op, args.iter().map(|arg| self.value(arg)).collect()), ty, span)
    }
}
