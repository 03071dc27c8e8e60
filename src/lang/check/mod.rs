//! From the syntax tree to the typed tree.
//!
//! Items are checked in order. The bodies of template instances and of library functions wait in a
//! queue until the end of the file, so checking one body never begins inside another. An instance
//! still sees only what was declared before its template: `scopes::View` hides the rest.
//!
//! An expression with an error has the type `Error`, about which nothing more is reported. A method that gives an
//! `Option` has reported an error when it gives `None`, unless its comment says otherwise.
//!
//! | For | Read |
//! | --- | --- |
//! | Declarations | `declarators`, `tags`, `variables`, `initializers`, `functions`, `attributes` |
//! | Names | `scopes`, `suggestions` |
//! | Statements | `statements`, `foreach`, `switch`, `jumps` |
//! | Expressions | `expressions`, `operators`, `places`, `conversions`, `fold`, `why_varying` |
//! | Calls | `calls`, `overloads`, `argument_costs`, `overload_sets`, `overload_errors`, `library` |
//! | Templates | `templates`, `instances`, `deduction` |

mod argument_costs;
mod attributes;
mod calls;
mod conversions;
mod declarators;
mod deduction;
mod expressions;
mod fold;
mod foreach;
mod functions;
mod initializers;
mod instances;
mod jumps;
mod library;
mod operators;
mod overload_errors;
mod overload_sets;
mod overloads;
mod places;
mod scopes;
mod statements;
mod suggestions;
mod switch;
mod tags;
mod templates;
mod tiles;
mod variables;
mod why_varying;

use super::Options;
use super::lex::{Name, Names, Token};
use super::limits::{self, Excess};
use super::parse::{Parser, Progress};
use super::syntax::Item;
use super::typed::{Expr, FunctionId, GlobalId, Program, Visibility};
use super::types::{Ty, Types, Variability};
use crate::source::diagnostic::{Diagnostic, Diagnostics, Severity};
use crate::source::{SourceMap, Span};
use cranelift_entity::PrimaryMap;
use functions::FunctionState;
use instances::Instances;
use library::Library;
use overload_sets::OverloadSet;
use rustc_hash::FxHashMap;
use scopes::{Scopes, View};
use std::collections::VecDeque;
use templates::{Template, TemplateId};

pub(super) struct Checker<'c> {
    pub(super) program: Program,
    pub(super) names: &'c mut Names,
    pub(super) diagnostics: &'c mut Diagnostics,
    pub(super) options: &'c Options,
    pub(super) sources: &'c mut SourceMap,
    scopes: Scopes,
    /// The functions that the file declares.
    overloads: FxHashMap<Name, OverloadSet>,
    /// The file's variables, even those that only a block has declared `extern`.
    linked_globals: FxHashMap<Name, GlobalId>,
    library: Library,
    templates: PrimaryMap<TemplateId, Template>,
    instances: Instances,
    function: FunctionState,
    /// Functions that have been named, and whose bodies may be waiting to be checked.
    referenced: VecDeque<FunctionId>,
    /// While a template's signature is only being tried, errors are counted here instead of being reported.
    muted_errors: Option<u32>,
    /// Whether a declaration may have been lost to an error. Unknown names are then not reported.
    may_lack_declarations: bool,
    /// How many statements, expressions and declarators have been checked.
    nodes: usize,
    initialized_bytes: u64,
}

impl<'c> Checker<'c> {
    pub(super) fn new(
        names: &'c mut Names,
        sources: &'c mut SourceMap,
        diagnostics: &'c mut Diagnostics,
        options: &'c Options,
    ) -> Self {
        let types = Types::new(options.lanes, options.element_bytes);
        let program = Program {
            types,
            functions: PrimaryMap::new(),
            globals: PrimaryMap::new(),
            exported_types: Vec::new(),
            typedefs: Default::default(),
            has_tiles: false,
        };
        let mut checker = Self {
            program,
            names,
            diagnostics,
            options,
            sources,
            scopes: Scopes::default(),
            overloads: FxHashMap::default(),
            linked_globals: FxHashMap::default(),
            library: Library::default(),
            templates: PrimaryMap::new(),
            instances: Instances::default(),
            function: FunctionState::default(),
            referenced: VecDeque::new(),
            muted_errors: None,
            may_lack_declarations: false,
            nodes: 0,
            initialized_bytes: 0,
        };
        if options.stdlib {
            checker.declare_prelude();
        }
        checker
    }

    /// Parses and checks one item at a time, so that the syntax of a long file is never in memory all at once.
    pub(super) fn check_file(&mut self, tokens: &[Token], nesting: u32) -> Result<(), Excess> {
        self.may_lack_declarations = self.diagnostics.has_errors();
        let (mut roles, mut progress) = (self.library.roles.clone(), Progress::default());
        for number in 0.. {
            let errors = self.diagnostics.error_count();
            let item =
                Parser::new(tokens, self.names, &mut roles, self.diagnostics, nesting).next_item(&mut progress)?;
            self.may_lack_declarations |= self.diagnostics.error_count() > errors;
            let Some(item) = item else { break };
            self.scopes.view = View { names: number, operators: number };
            self.item(&item);
        }
        self.check_referenced();
        Ok(())
    }

    fn item(&mut self, item: &Item) {
        match item {
            Item::Declaration(declaration) => self.declaration(declaration, &mut Vec::new()),
            Item::Function(function) => self.function_item(function),
            Item::Template(template) if template.params.is_empty() => self.specialization(&template.function),
            Item::Template(template) => self.declare_template(template),
            Item::Instantiation(function) => self.explicit_instance(function),
            Item::ExportedTypes(types) => {
                for name in types {
                    let ty = self.type_name(name).bound(Variability::Uniform);
                    self.program.exported_types.push(ty);
                }
            }
        }
    }

    /// Checks the bodies that were left until something needed them.
    pub(super) fn check_referenced(&mut self) {
        while self.nodes <= limits::NODES
            && let Some(id) = self.referenced.pop_front()
        {
            self.check_instance(id);
            self.check_library_body(id);
            let function = &self.program.functions[id];
            if function.body.is_none() && function.visibility == Visibility::Private && !self.may_lack_declarations {
                let message = format!(
                    "`{}` is used, and is `static` or `inline`, but it is never defined",
                    &self.names[function.name]
                );
                self.report_warning(Diagnostic::advisory(function.span, message));
            }
        }
    }

    /// Counts a node, and says whether it is within the limit. Past the limit, nothing more is checked or reported.
    fn count_node(&mut self, span: Span) -> bool {
        if self.nodes == limits::NODES {
            self.diagnostics.push(Excess::Nodes(span).into());
        }
        self.nodes += 1;
        self.nodes <= limits::NODES
    }

    fn report(&mut self, mut diagnostic: Diagnostic) {
        if self.nodes > limits::NODES {
            return;
        }
        if let Some(count) = &mut self.muted_errors {
            *count += u32::from(diagnostic.severity == Severity::Error);
            return;
        }
        for (span, text) in self.instance_trail() {
            diagnostic = diagnostic.label(span, text);
        }
        self.diagnostics.push(diagnostic);
    }

    fn error(&mut self, span: Span, message: impl Into<String>) {
        self.report(Diagnostic::error(span, message));
    }

    fn warning(&mut self, span: Span, message: impl Into<String>) {
        self.report_warning(Diagnostic::warning(span, message));
    }

    fn report_warning(&mut self, warning: Diagnostic) {
        if !self.scopes.in_library() {
            self.report(warning);
        }
    }

    /// Reports an error, and gives the expression that stands for it.
    fn fail(&mut self, span: Span, message: impl Into<String>) -> Expr {
        self.fail_with(Diagnostic::error(span, message))
    }

    fn fail_with(&mut self, error: Diagnostic) -> Expr {
        let span = error.span;
        self.report(error);
        Expr::error(span)
    }

    fn fail_type(&mut self, span: Span, message: impl Into<String>) -> Ty {
        self.fail(span, message).ty
    }

    fn types(&self) -> &Types {
        &self.program.types
    }

    fn spell(&self, ty: Ty) -> String {
        self.types().spell(ty, self.names)
    }
}
