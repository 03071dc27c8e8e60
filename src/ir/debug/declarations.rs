//! The types, scopes and variables of a module's source, as a debugger sees them.
#![cfg_attr(
    not(any(feature = "objects", jit_debugger)),
    allow(dead_code, reason = "only the DWARF writer reads most of this")
)]

use crate::ir::{SourceLoc, Symbol};
use cranelift_entity::{PrimaryMap, entity_impl};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct SourceType(u32);
entity_impl!(SourceType, "type");

/// A function, or a block that declares variables.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Scope(u32);
entity_impl!(Scope, "scope");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Variable(u32);
entity_impl!(Variable, "variable");

pub(crate) struct Declarations {
    pub(crate) types: PrimaryMap<SourceType, TypeData>,
    pub(crate) scopes: PrimaryMap<Scope, ScopeData>,
    pub(crate) variables: PrimaryMap<Variable, VariableData>,
    /// The variables that are outside every function.
    pub(crate) globals: Vec<Variable>,
    /// `__mask`, which every function has. A lane that is on has all of its bits set.
    pub(crate) mask: Variable,
    pub(crate) mask_lane_bits: u32,
    /// Whether each variable has one place in the frame for as long as it is in scope, as at `-O0`.
    pub(crate) keeps_variables: bool,
}

/// A type. `None` in place of another type stands for `void`.
pub(crate) enum TypeData {
    Base {
        name: &'static str,
        encoding: gimli::DwAte,
        bytes: u64,
    },
    Typedef {
        name: String,
        meaning: Option<SourceType>,
    },
    Const(Option<SourceType>),
    Pointer(Option<SourceType>),
    Reference(Option<SourceType>),
    /// An array, a short vector, or the lanes of a varying value. Its bytes include any padding.
    Array {
        element: Option<SourceType>,
        length: Option<u64>,
        bytes: u64,
        is_vector: bool,
    },
    /// It has no size if it is only declared.
    Struct {
        name: Option<String>,
        position: SourceLoc,
        bytes: Option<u64>,
        members: Vec<Member>,
    },
    Enum {
        name: Option<String>,
        representation: SourceType,
        enumerators: Vec<(String, u32)>,
    },
    Function {
        result: Option<SourceType>,
        params: Vec<Option<SourceType>>,
    },
}

pub(crate) struct Member {
    pub(crate) name: String,
    pub(crate) ty: Option<SourceType>,
    pub(crate) offset: u64,
}

pub(crate) struct ScopeData {
    /// A function's own scope has none.
    pub(crate) parent: Option<Scope>,
    /// For a function's own scope.
    pub(crate) function: Option<Function>,
    /// In the order of their declarations.
    pub(crate) variables: Vec<Variable>,
}

pub(crate) struct Function {
    pub(crate) name: String,
    pub(crate) position: SourceLoc,
    pub(crate) result: Option<SourceType>,
    pub(crate) is_external: bool,
}

pub(crate) struct VariableData {
    pub(crate) name: String,
    pub(crate) position: SourceLoc,
    pub(crate) ty: Option<SourceType>,
    pub(crate) bytes: u64,
    /// For a reference or a uniform pointer, the type and the size of what it leads to, if that is known.
    pub(crate) target: Option<(SourceType, u64)>,
    pub(crate) home: Home,
}

pub(crate) enum Home {
    Parameter(Scope),
    Local(Scope),
    /// The innermost block of each function.
    Mask,
    /// A global or a `static` variable. One that no code uses has no symbol, and so keeps its first bytes.
    Static {
        symbol: Option<Symbol>,
        first_bytes: Option<Vec<u8>>,
        is_external: bool,
    },
    /// Another file defines it.
    Elsewhere,
}

impl Declarations {
    pub(crate) fn is_reference(&self, variable: &VariableData) -> bool {
        variable.ty.is_some_and(|ty| matches!(self.types[ty], TypeData::Reference(_)))
    }

    /// The scope of the function that a scope lies in.
    pub(crate) fn function_of(&self, mut scope: Scope) -> Scope {
        while let Some(parent) = self.scopes[scope].parent {
            scope = parent;
        }
        scope
    }
}
