//! The folding rules. They are in `rules/*.isle`, in Cranelift's rule language.
//!
//! A rule shows a pattern and what to use in its place. Conditions may stand between the two:
//!
//! ```lisp
//! ;; A constant is added rather than subtracted, so that the rules for sums see it.
//! (rule (simplify (isub ty x (constant k))) (iadd ty x (make_constant ty (u64_sub 0 k))))
//! (rule (simplify (iabs _ x)) (if (before_split)) (if (is_natural x)) x)
//! ```
//!
//! - Each operation is a term: its name in text, its result's type, its immediates, and its operands. A variable that
//!   stands twice matches equal things. `prelude.isle` declares the other terms.
//! - **The first rule that matches wins.** The build script gives the priorities, so a rule states none.
//! - As a pattern, `iadd` also matches `iadd_nsw`, and likewise `isub` and `imul`. As a result it makes no promise.
//! - A name such as `any_shift` is a *family*, listed in `build/rules.rs`. The rule is repeated for each member.
//! - Before any rule is tried, an operation on constants is evaluated, one on splats is made scalar, and the
//!   constant operand of a commutative one is put on the right.
//! - What a result builds is folded in turn, so it must be simpler than the pattern, or folding would go in circles.
//! - After `split`, a result may hold only what every machine has. Any other rule needs `(if (before_split))`.
//!
//! A new rule needs no test of its own. `tests.rs` builds random instances of each pattern, compares the evaluator's
//! results before and after folding, and fails if a rule never fires. Run it with `cargo test --lib fold`.

use super::folder::Folder;
use super::interval::Interval;
use crate::ir::types::{I8, I16, I32, I64};
use crate::ir::{Combine, Constant, FloatCC, Inst, IntCC, Op, Pattern, StackSlot, Symbol, Type, Value};
use cranelift_entity::packed_option::ReservedValue;

type Unit = ();

#[allow(clippy::all, dead_code, irrefutable_let_patterns, non_snake_case, unused, reason = "ISLE generates it")]
pub(super) mod generated {
    extern crate alloc;
    include!(concat!(env!("OUT_DIR"), "/rules.rs"));
}

/// The operation that the rules are tried on. It need not be in the function, so it has no value of its own.
#[derive(Clone, Copy)]
pub(super) struct Root {
    pub(super) op: Op,
    pub(super) ty: Type,
    pub(super) operands: [Value; 3],
}

/// What the generated code calls for each `extern` term.
pub(super) struct Terms<'r, 'a, 'cx> {
    pub(super) folder: &'r mut Folder<'a, 'cx>,
    pub(super) root: Root,
}

/// Stands for the root, and for an operand that an operation does not have.
#[inline(always)]
pub(super) fn no_value() -> Value {
    Value::reserved_value()
}

/// One to three operands, padded.
#[inline]
pub(super) fn padded(args: &[Value]) -> Option<[Value; 3]> {
    match *args {
        [a] => Some([a, no_value(), no_value()]),
        [a, b] => Some([a, b, no_value()]),
        [a, b, c] => Some([a, b, c]),
        _ => None,
    }
}

/// A simpler value for a pure operation, if a rule gives one.
pub(super) fn simplify(folder: &mut Folder, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
    if args.len() != op.operand_names().len() {
        return None;
    }
    let root = Root { op, ty, operands: padded(args)? };
    generated::constructor_simplify(&mut Terms { folder, root }, no_value())
}

/// Replaces or deletes an instruction that is not pure, if a rule says to.
pub(super) fn simplify_effect(folder: &mut Folder, inst: Inst) {
    let root = Root { op: Op::Param, ty: Type::default(), operands: [no_value(); 3] };
    generated::constructor_simplify_effect(&mut Terms { folder, root }, inst);
}
