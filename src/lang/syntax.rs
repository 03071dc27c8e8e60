//! The syntax tree: what was written, with no name or type resolved.

use super::lex::{Keyword, Name};
use crate::kernel::{BinaryOp, Comparison, Exit, Scalar, Spread, Unroll};
use crate::source::Span;
use std::rc::Rc;

/// How many counts a `launch` can have.
pub(super) const LAUNCH_DIMENSIONS: usize = 3;

#[derive(Clone, Copy, Debug)]
pub(super) struct Ident {
    pub(super) name: Name,
    pub(super) span: Span,
}

pub(super) enum Item {
    Declaration(Declaration),
    Function(Function),
    /// `template <parameters> function`. A specialisation has no parameters.
    Template(Rc<Template>),
    /// `template function;`
    Instantiation(Function),
    /// `export { types };`
    ExportedTypes(Vec<TypeName>),
}

pub(super) struct Function {
    pub(super) specifiers: Specifiers,
    pub(super) declarator: Declarator,
    pub(super) body: Option<Vec<Stmt>>,
}

pub(super) struct Template {
    pub(super) params: Vec<TemplateParam>,
    pub(super) function: Function,
}

pub(super) struct TemplateParam {
    pub(super) name: Ident,
    /// The type of a parameter that is a value.
    pub(super) ty: Option<Specifiers>,
}

pub(super) enum TemplateArg {
    Type(TypeName),
    Value(Expr),
}

pub(super) struct Declaration {
    pub(super) specifiers: Specifiers,
    pub(super) declarators: Vec<(Declarator, Option<Expr>)>,
}

/// A set of the keywords that qualify a type or a declaration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Qualifiers(u128);

impl Qualifiers {
    pub(super) fn has(self, keyword: Keyword) -> bool {
        self.0 >> keyword as u32 & 1 != 0
    }

    pub(super) fn add(&mut self, keyword: Keyword) {
        self.0 |= 1 << keyword as u32;
    }

    /// The first of `keywords` that is in the set.
    pub(super) fn first_of(self, keywords: &[Keyword]) -> Option<Keyword> {
        keywords.iter().copied().find(|&keyword| self.has(keyword))
    }
}

/// What stands before the declarators: `static const uniform float<3>`.
pub(super) struct Specifiers {
    pub(super) base: Base,
    pub(super) qualifiers: Qualifiers,
    pub(super) extern_c: bool,
    pub(super) soa_width: Option<Box<Expr>>,
    pub(super) vector_length: Option<Box<Expr>>,
    pub(super) attributes: Vec<Attribute>,
    pub(super) span: Span,
}

pub(super) enum Base {
    Void,
    Scalar(Scalar),
    Named(Ident),
    Struct(Box<StructSpecifier>),
    Enum(Box<EnumSpecifier>),
}

pub(super) struct StructSpecifier {
    pub(super) name: Option<Ident>,
    pub(super) members: Option<Vec<Declaration>>,
    pub(super) attributes: Vec<Attribute>,
}

pub(super) struct EnumSpecifier {
    pub(super) name: Option<Ident>,
    pub(super) enumerators: Option<Vec<(Ident, Option<Expr>)>>,
}

pub(super) struct Attribute {
    pub(super) name: Ident,
    pub(super) argument: Option<Expr>,
}

pub(super) struct Declarator {
    pub(super) name: Option<Ident>,
    pub(super) template_args: Option<Vec<TemplateArg>>,
    /// In the order in which they apply to the specifiers' type.
    pub(super) derivations: Vec<Derivation>,
    pub(super) span: Span,
}

impl Declarator {
    /// The parameters, if this declares a function.
    pub(super) fn params(&self) -> Option<&[Param]> {
        match self.derivations.last() {
            Some(Derivation::Function(params)) => Some(params),
            _ => None,
        }
    }
}

pub(super) enum Derivation {
    Pointer(Qualifiers),
    Reference,
    Array(Option<Expr>),
    Function(Vec<Param>),
}

pub(super) struct TypeName {
    pub(super) specifiers: Specifiers,
    pub(super) declarator: Declarator,
}

pub(super) struct Param {
    pub(super) ty: TypeName,
    pub(super) default: Option<Expr>,
}

pub(super) struct Stmt {
    pub(super) kind: StmtKind,
    pub(super) span: Span,
}

pub(super) enum StmtKind {
    Expr(Expr),
    Declaration(Box<Declaration>),
    Block(Vec<Stmt>),
    Unmasked(Vec<Stmt>),
    If {
        condition: Expr,
        then: Box<Stmt>,
        otherwise: Option<Box<Stmt>>,
        /// Whether it is a `cif`.
        is_coherent: bool,
    },
    Loop(Box<Loop>),
    Foreach {
        dimensions: Vec<Dimension>,
        spread: Spread,
        unroll: Unroll,
        body: Box<Stmt>,
    },
    ForeachActive {
        lane: Ident,
        body: Box<Stmt>,
    },
    ForeachUnique {
        name: Ident,
        values: Expr,
        body: Box<Stmt>,
    },
    Switch {
        selector: Expr,
        body: Box<Stmt>,
    },
    /// `case value:`, or `default:`.
    Case(Option<Expr>),
    Label(Ident),
    /// Labels and cases with the statement that they mark, in no scope of their own.
    Labeled(Vec<Stmt>),
    Goto(Ident),
    /// `break` or `continue`.
    Leave(Exit),
    Return(Option<Expr>),
    Print {
        format: Vec<u8>,
        args: Vec<Expr>,
    },
}

pub(super) struct Loop {
    pub(super) init: Option<Stmt>,
    pub(super) condition: Option<Expr>,
    pub(super) step: Option<Expr>,
    pub(super) body: Stmt,
    /// Whether the condition follows the body, as in `do`.
    pub(super) tests_last: bool,
    /// Whether it is a `cfor`, a `cwhile` or a `cdo`.
    pub(super) is_coherent: bool,
    pub(super) unroll: Unroll,
}

pub(super) struct Dimension {
    /// The index's type, if one is written.
    pub(super) ty: Option<Specifiers>,
    pub(super) name: Ident,
    pub(super) start: Expr,
    pub(super) end: Expr,
}

pub(super) struct Expr {
    pub(super) kind: ExprKind,
    pub(super) span: Span,
}

pub(super) enum ExprKind {
    /// A number or a `bool`, as its bits.
    Literal(Scalar, u64),
    Null,
    Str(Vec<u8>),
    Name(Name),
    /// `name<arguments>`
    Instance(Name, Vec<TemplateArg>),
    Prefix(Prefix, Box<Expr>),
    /// `++` or `--`, as `Add` or `Sub`.
    Step {
        op: BinaryOp,
        gives: Yield,
        operand: Box<Expr>,
    },
    Infix(Infix, Box<[Expr; 2]>),
    /// `=`, or a compound assignment.
    Assign(Option<BinaryOp>, Box<[Expr; 2]>),
    Comma(Box<[Expr; 2]>),
    Select(Box<[Expr; 3]>),
    Index(Box<[Expr; 2]>),
    Member {
        object: Box<Expr>,
        member: Ident,
        arrow: bool,
    },
    Call(Box<Expr>, Vec<Expr>),
    Cast(Box<TypeName>, Box<Expr>),
    SizeOfType(Box<TypeName>),
    SizeOf(Box<Expr>),
    /// `{ a, b }`, in an initialiser.
    List(Vec<Expr>),
    New(Box<New>),
    Delete(Box<Expr>),
    /// The counts are those of dimensions 0, 1 and 2.
    Launch {
        counts: Vec<Expr>,
        callee: Box<Expr>,
        args: Vec<Expr>,
    },
    Sync,
    /// The library's `__builtin(type, name, arguments...)`.
    Builtin(Box<TypeName>, Name, Vec<Expr>),
}

pub(super) struct New {
    /// Whether there is one allocation for the gang.
    pub(super) uniform: bool,
    pub(super) ty: TypeName,
    pub(super) count: Option<Expr>,
    pub(super) initializer: Option<Expr>,
}

/// Which value of a place an update gives: `x++` the old one, and `++x` or `x += 1` the new.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Yield {
    Old,
    New,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Prefix {
    Plus,
    Minus,
    Not,
    Complement,
    Deref,
    AddressOf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Infix {
    Arithmetic(BinaryOp),
    Compare(Comparison),
    Logical(Logical),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Logical {
    And,
    Or,
}

impl Logical {
    /// The same operator on two `bool`s that have both been evaluated.
    pub(super) fn bitwise(self) -> BinaryOp {
        if self == Self::And { BinaryOp::And } else { BinaryOp::Or }
    }
}
