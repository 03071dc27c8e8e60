//! What `-g` keeps beside the IR, so that a debugger can show variables.
//!
//! None of it is an instruction or a use of a value, so no pass can make other code because of it. An instruction's
//! source location names a *point*: a place in the source, with the *state* that the program has there. A state binds
//! each variable in scope to a *term*, which is as a rule one value of the IR.
//!
//! ```text
//! int y = x + 1;      v2 = iadd v1, 1       x is v1
//! x = y * y;          v3 = imul v2, v2      x is v1, y is v2
//! out[i] = x;         store v3, v9          x is v3, y is v2
//! ```
//!
//! So an instruction takes its variables with it, wherever it is moved. The back end shows a variable at an instruction
//! if the term's values are in registers or in the frame there. Otherwise the variable is optimised out.
//!
//! A pass that replaces values by equal ones, or deletes them, needs to know nothing of this. `opt::debug` has what the
//! others must call.
//!
//! | File | Holds |
//! | --- | --- |
//! | `declarations` | A module's types, scopes and variables |
//! | `points` | A function's points and states |
//! | `terms` | Terms, and how one outlives its value |
//! | `rewrite` | New points for instructions whose variables have other values |

mod declarations;
mod points;
mod rewrite;
mod terms;

pub(crate) use declarations::{
    Declarations, Function, Home, Member, Scope, ScopeData, SourceType, TypeData, Variable, VariableData,
};
pub(crate) use points::{Binding, Call, Id, PointLoc, Points, Role, State, StateData};
pub(crate) use rewrite::{Replacement, Rewrite, Rule};
pub(crate) use terms::{Form, Term, TermData, can_recompute};

/// Without the feature, nothing can ask for debug information. The ways into its code test this, so that a host does not
/// spend its build on that code.
pub(crate) const IS_BUILT: bool = cfg!(feature = "debugger");
