//! The typed tree: names are resolved, templates are instantiated, and every conversion is explicit.
//!
//! The operands of an operator have its type, except where a variant says otherwise. Arrays have
//! decayed, and a reference is the uniform pointer that it holds.

use super::lex::Name;
use super::syntax::{Logical, Yield};
use super::types::{Shape, SignatureId, Ty, Types, handles};
use crate::ir::{Inline, Op};
use crate::kernel::{BinaryOp, Comparison, Exit, Scalar, Spread, UnaryOp, Unroll};
use crate::source::Span;
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use std::sync::Arc;

handles! { FunctionId GlobalId LocalId LabelId ScopeId }

impl Default for ScopeId {
    /// That of a function's parameters.
    fn default() -> Self {
        Self(0)
    }
}

pub(super) struct Program {
    pub(super) types: Types,
    pub(super) functions: PrimaryMap<FunctionId, Function>,
    pub(super) globals: PrimaryMap<GlobalId, Global>,
    /// Those named in `export { ... }`.
    pub(super) exported_types: Vec<Ty>,
    /// With `-g`, the typedef that each declaration begins with, by the span of its variable or member.
    pub(super) typedefs: FxHashMap<Span, Typedef>,
    /// Whether it has operations on matrix tiles, whose operands must be constants.
    pub(super) has_tiles: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Typedef {
    pub(super) name: Name,
    pub(super) shape: Shape,
}

/// Who can see a function, and by what name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Visibility {
    /// Part of the standard library. Its body is built in place of each call.
    Library,
    /// This file alone.
    Private,
    /// Other ISPC files, by a mangled name.
    Mangled,
    /// Any code, by its plain name.
    Plain,
    /// The host by its plain name, and other ISPC files by a mangled one unless it is `external_only`.
    Export { external_only: bool },
}

impl Visibility {
    pub(super) fn has_plain_name(self) -> bool {
        matches!(self, Self::Plain | Self::Export { .. })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum TemplateValue {
    Type(Ty),
    Constant(Ty, u64),
}

pub(super) struct Function {
    pub(super) name: Name,
    pub(super) span: Span,
    pub(super) signature: SignatureId,
    pub(super) template_values: Vec<TemplateValue>,
    pub(super) visibility: Visibility,
    pub(super) inline: Inline,
    /// Whether it starts with all lanes on.
    pub(super) unmasked: bool,
    pub(super) param_names: Vec<Option<Name>>,
    /// Whether each parameter is declared `const`. That is no part of the signature, but it can settle an overload.
    pub(super) const_params: Vec<bool>,
    /// For each parameter, the argument that a call may leave out.
    pub(super) defaults: Vec<Option<Expr>>,
    /// The message of `__attribute__((deprecated))`.
    pub(super) deprecation: Option<String>,
    pub(super) is_referenced: bool,
    pub(super) is_address_taken: bool,
    /// Whether it is a specialisation or an explicit instantiation, which other files can call.
    pub(super) is_explicit: bool,
    pub(super) body: Option<Body>,
}

/// The built-in variables of a task, in the order in which the task system passes them.
pub(super) const TASK_VARIABLES: [&str; 10] = [
    "threadIndex",
    "threadCount",
    "taskIndex",
    "taskCount",
    "taskIndex0",
    "taskIndex1",
    "taskIndex2",
    "taskCount0",
    "taskCount1",
    "taskCount2",
];

#[derive(Default)]
pub(super) struct Body {
    /// The parameters come first, and then a task's built-in variables.
    pub(super) locals: PrimaryMap<LocalId, Local>,
    pub(super) statements: Vec<Stmt>,
    /// Whether any `goto` leads to each label.
    pub(super) labels: PrimaryMap<LabelId, bool>,
    pub(super) returns: u32,
    pub(super) launches: bool,
    /// For a debugger: the scope around each, which for the parameters' is that itself.
    pub(super) scopes: PrimaryMap<ScopeId, ScopeId>,
    /// Its `static` variables and constant tables.
    pub(super) statics: Vec<(ScopeId, GlobalId)>,
}

pub(super) struct Local {
    pub(super) name: Option<Name>,
    pub(super) span: Span,
    pub(super) scope: ScopeId,
    pub(super) ty: Ty,
    /// What an attribute asks for, or 1. The type may need more.
    pub(super) least_align: u32,
    pub(super) address_taken: bool,
    /// Whether it is assigned, or control can get past its declaration without running it.
    pub(super) may_change: bool,
    /// The value of a `const` scalar whose initialiser is constant.
    pub(super) constant: Option<Constant>,
}

pub(super) struct Global {
    pub(super) name: Name,
    pub(super) span: Span,
    pub(super) ty: Ty,
    /// What an attribute asks for, or 1. The type may need more.
    pub(super) least_align: u32,
    pub(super) is_private: bool,
    pub(super) is_from_library: bool,
    /// Whether this file defines it.
    pub(super) is_defined: bool,
    /// All of its parts are constants.
    pub(super) initializer: Option<Expr>,
    /// The value of a `const` scalar.
    pub(super) constant: Option<Constant>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Constant {
    /// The same in every lane.
    Bits(u64),
    Lanes(Arc<[u64]>),
    Global(GlobalId, i64),
    Function(FunctionId),
}

pub(super) struct Stmt {
    pub(super) kind: StmtKind,
    pub(super) span: Span,
    pub(super) scope: ScopeId,
}

pub(super) enum StmtKind {
    Expr(Expr),
    Declare(LocalId, Option<Expr>),
    If {
        condition: Expr,
        then: Vec<Stmt>,
        otherwise: Vec<Stmt>,
        is_coherent: bool,
    },
    Loop(Box<Loop>),
    Foreach {
        dimensions: Vec<Dimension>,
        spread: Spread,
        unroll: Unroll,
        body: Vec<Stmt>,
    },
    ForeachActive {
        lane: LocalId,
        body: Vec<Stmt>,
    },
    ForeachUnique {
        value: LocalId,
        values: Expr,
        body: Vec<Stmt>,
    },
    Switch {
        selector: Expr,
        cases: Cases,
        body: Vec<Stmt>,
    },
    /// Where the next case of the innermost `switch` begins.
    Case,
    Unmasked(Vec<Stmt>),
    Label(LabelId),
    Goto(LabelId),
    /// `break` or `continue`.
    Leave(Exit),
    Return(Option<Expr>),
    /// Each `%` of the format stands for an argument.
    Print {
        format: Vec<u8>,
        args: Vec<Expr>,
    },
}

pub(super) struct Loop {
    /// The variables that a `for` declares. Their declarations are the statements before the loop.
    pub(super) own_locals: Vec<LocalId>,
    pub(super) condition: Option<Expr>,
    pub(super) step: Option<Expr>,
    pub(super) body: Vec<Stmt>,
    pub(super) tests_last: bool,
    pub(super) is_coherent: bool,
    pub(super) unroll: Unroll,
}

/// One range of a `foreach`.
pub(super) struct Dimension {
    pub(super) index: LocalId,
    /// The index's type.
    pub(super) scalar: Scalar,
    pub(super) start: Bound,
    pub(super) end: Bound,
}

pub(super) struct Bound {
    /// A uniform number of any type.
    pub(super) value: Expr,
    /// What the program prints before it aborts, if the index's type cannot hold the value.
    /// It is `None` when assertions are off.
    pub(super) overflow_message: Option<String>,
}

#[derive(Default)]
pub(super) struct Cases {
    /// The values that lead to each case.
    pub(super) values: Vec<Vec<u64>>,
    pub(super) default: Option<usize>,
}

#[derive(Clone)]
pub(super) struct Expr {
    pub(super) kind: ExprKind,
    pub(super) ty: Ty,
    pub(super) span: Span,
    /// Whether the source writes it as a literal, which has the least say in choosing an overload.
    pub(super) is_literal: bool,
}

#[derive(Clone)]
pub(super) enum ExprKind {
    /// No value: what is left of an error, or of a hint.
    Nothing,
    Constant(Constant),
    /// The execution mask, as a varying `bool`.
    Mask,
    Read(Box<Place>),
    AddressOf(Box<Place>),
    /// To the expression's type, from any that a cast allows.
    Convert(Box<Expr>),
    Unary(UnaryOp, Box<Expr>),
    /// A shift's count may be uniform. To a pointer, `Add` and `Sub` apply an integer of any type.
    Binary(BinaryOp, Box<[Expr; 2]>),
    /// The number of elements from the second pointer to the first.
    Distance(Box<[Expr; 2]>),
    Compare(Comparison, Box<[Expr; 2]>),
    /// The first operand may be uniform.
    Logical(Logical, Box<[Expr; 2]>),
    /// The condition may be uniform. If it is a short vector, it chooses each element.
    Select(Box<[Expr; 3]>),
    Sequence(Box<[Expr; 2]>),
    Assign(Box<Place>, Box<Expr>),
    /// Applies a `Binary` operator to a place, and gives its new value or its old one.
    Update {
        place: Box<Place>,
        op: BinaryOp,
        operand: Box<Expr>,
        gives: Yield,
    },
    Swizzle(Box<Expr>, Vec<u8>),
    /// The first parts of an aggregate, whose others are zero; or the uniform value of each lane of a varying scalar.
    List(Vec<Expr>),
    Call(Box<Call>),
    /// With the uniform `int32` counts of up to three dimensions.
    Launch(Box<Call>, Vec<Expr>),
    Sync,
    /// The count is a `uint64`.
    New {
        count: Option<Box<Expr>>,
        initializer: Option<Box<Expr>>,
    },
    Delete(Box<Expr>),
    /// With the message for when the condition fails.
    Assert(Box<Expr>, String),
    /// A promise that a uniform condition holds. The condition has no effects.
    Assume(Box<Expr>),
    /// An operation of the IR, on the operands as they are.
    Builtin(Op, Vec<Expr>),
    /// A call of the C function with this name.
    CallC(Name, Vec<Expr>),
}

#[derive(Clone)]
pub(super) struct Call {
    /// A function, or a pointer to one.
    pub(super) callee: Callee,
    pub(super) signature: SignatureId,
    pub(super) args: Vec<Expr>,
}

#[derive(Clone)]
pub(super) enum Callee {
    Direct(FunctionId),
    Indirect(Expr),
}

/// Where a value is stored.
#[derive(Clone)]
pub(super) struct Place {
    pub(super) kind: PlaceKind,
    /// The type as it lies in memory.
    pub(super) ty: Ty,
    /// Whether each lane has an address of its own, which makes what is read varying.
    pub(super) scattered: bool,
    /// Whether it is one of the values that an `soa` type has side by side.
    pub(super) sliced: bool,
}

#[derive(Clone)]
pub(super) enum PlaceKind {
    Local(LocalId),
    Global(GlobalId),
    /// Where a pointer or a reference leads.
    Deref(Expr),
    Member(Box<Place>, usize),
    /// Of an array or a short vector, at an integer of any type.
    Element(Box<Place>, Expr),
    /// Memory that holds a value for as long as it is needed.
    Temporary(Expr),
}

impl Expr {
    pub(super) fn new(kind: ExprKind, ty: Ty, span: Span) -> Self {
        Self { kind, ty, span, is_literal: false }
    }

    pub(super) fn error(span: Span) -> Self {
        Self::new(ExprKind::Nothing, Ty::ERROR, span)
    }

    pub(super) fn bits(ty: Ty, bits: u64, span: Span) -> Self {
        Self::new(ExprKind::Constant(Constant::Bits(bits)), ty, span)
    }

    pub(super) fn literal(ty: Ty, bits: u64, span: Span) -> Self {
        Self { is_literal: true, ..Self::bits(ty, bits, span) }
    }

    /// Whether it surely only computes and reads.
    pub(super) fn has_no_effects(&self) -> bool {
        match &self.kind {
            ExprKind::Constant(_) | ExprKind::Mask => true,
            ExprKind::Read(place) | ExprKind::AddressOf(place) => place.has_no_effects(),
            ExprKind::Convert(operand) | ExprKind::Unary(_, operand) => operand.has_no_effects(),
            ExprKind::Binary(_, pair)
            | ExprKind::Distance(pair)
            | ExprKind::Compare(_, pair)
            | ExprKind::Logical(_, pair) => pair.iter().all(Self::has_no_effects),
            _ => false,
        }
    }

    pub(super) fn place(&self) -> Option<&Place> {
        if let ExprKind::Read(place) = &self.kind { Some(place) } else { None }
    }
}

impl Place {
    /// Whether finding it only computes and reads.
    fn has_no_effects(&self) -> bool {
        match &self.kind {
            PlaceKind::Local(_) | PlaceKind::Global(_) => true,
            PlaceKind::Deref(inner) | PlaceKind::Temporary(inner) => inner.has_no_effects(),
            PlaceKind::Member(outer, _) => outer.has_no_effects(),
            PlaceKind::Element(outer, index) => outer.has_no_effects() && index.has_no_effects(),
        }
    }

    /// A whole variable or temporary.
    pub(super) fn whole(kind: PlaceKind, ty: Ty) -> Self {
        Self { kind, ty, scattered: false, sliced: false }
    }

    /// The place that this is a member or an element of, at any depth.
    pub(super) fn outermost(&self) -> &Self {
        match &self.kind {
            PlaceKind::Member(outer, _) | PlaceKind::Element(outer, _) => outer.outermost(),
            _ => self,
        }
    }

    pub(super) fn root(&self) -> &PlaceKind {
        &self.outermost().kind
    }
}
