//! Chooses which of the functions of one name a call means.
//!
//! # The idea
//!
//! Variables decide, and constants follow. Whoever writes `clamp(x, 0, 1)` means the `clamp` of the type of `x`,
//! however many integers stand beside it.
//!
//! So the arguments are sorted into three [kinds](ArgumentKind): variables, constant expressions and literals. Passing
//! an argument to a parameter has a *cost*, which `argument_costs.rs` gives: 0 for the same type, 8 to widen, 16 to
//! make a uniform value varying, 64 for another conversion, and 192 for both of those. Each function that can take all
//! of the arguments is a *candidate*, and gets a [`Rank`].
//!
//! Ranks compare field by field, so a later step only settles a tie:
//!
//! 1. Fewest conversions that ispc does not allow.
//! 2. Lowest total cost for the variables, and then fewest of them narrowed, as `float` is to `int`.
//! 3. The same for the constant expressions, such as `-1`, and then for the literals. Narrowing does not count for the
//!    last kind that the call has, so `max(x, n)` of a `float` and an `int` is a tie, as it is in ispc.
//! 4. An array goes to a pointer to its own elements rather than to a `void *`.
//! 5. A function of the file goes before one of the library, and both go before a template.
//!
//! # Invariants
//!
//! - The choice does not depend on the order of the declarations. If two candidates share the best rank, the call is
//!   an error.
//! - Choosing converts nothing and checks no function's body. `calls.rs` does that for the winner.
//! - A call that ispc accepts means the same function here, with two exceptions: ispc does not count narrowing, and it
//!   treats a constant expression as a variable. `scripts/compare_overloads.py` checks that there is no other.
//! - The two short cuts change no result. `overload_sets.rs` leaves out only functions that cannot take the arguments,
//!   and an exact match is taken at once only if nothing could tie with it.
//!
//! # Examples
//!
//! `clamp(x, 0, 1)`, with a varying `float x`. The lowest cost for `x` wins, and the literals are never asked:
//!
//! | Candidate | Cost for `x` | Cost for `0` and `1` | |
//! | --- | --- | --- | --- |
//! | `clamp(float, float, float)` | 0 | 384 | Chosen |
//! | `clamp(double, double, double)` | 8 | 384 | |
//! | `clamp(int, int, int)` | 64 | 32 | The lowest sum, but it would round `x` |
//!
//! `clamp(x, n, 1)`, with a varying `int n` too. Two candidates each convert one variable, so narrowing decides:
//!
//! | Candidate | Cost for `x` and `n` | Variables narrowed | |
//! | --- | --- | --- | --- |
//! | `clamp(float, float, float)` | 64 | 0 | Chosen |
//! | `clamp(int, int, int)` | 64 | 1 | |
//! | `clamp(double, double, double)` | 72 | 0 | |

use super::Checker;
use super::argument_costs::{cost, narrows};
use super::overload_sets::Overload;
use crate::lang::lex::Name;
use crate::lang::syntax::Ident;
use crate::lang::typed::{Expr, FunctionId, TemplateValue};
use crate::lang::types::Ty;
use crate::source::Span;
use smallvec::SmallVec;

/// The kinds of argument, from the one that has the most say to the one that has the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ArgumentKind {
    /// Any value that is not known until the program runs.
    Variable,
    /// `-1`, `2 * PI`, an enumerator, or a `const` variable whose value is known.
    ConstantExpression,
    Literal,
}

struct Argument<'a> {
    expr: &'a Expr,
    /// The type of its value: for an array, a pointer.
    ty: Ty,
    kind: ArgumentKind,
}

/// How well a function suits the arguments of one kind. Fields compare in order, and less is better.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    total_cost: u64,
    /// How many of the arguments it narrows.
    narrowed: u32,
}

/// How well a function suits a call. Fields compare in order, and less is better: that order is the rule.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// How many arguments need a conversion that only lanelift allows. This comes first, so that such a conversion
    /// never takes a call away from the function that ispc would choose.
    last_resorts: u32,
    variables: Fit,
    constant_expressions: Fit,
    literals: Fit,
    /// How far the pointers that take arrays are from those arrays' elements. ispc would find a tie here.
    element_mismatch: u32,
    /// 0 for a function of the file, 1 for one of the library, and more for an instance of a template.
    generality: u32,
}

/// A function that can take a call's arguments.
pub(super) struct Candidate {
    pub(super) id: FunctionId,
    /// The cost of each argument.
    pub(super) costs: SmallVec<[u32; 4]>,
    rank: Rank,
}

impl Checker<'_> {
    /// The function that a call means. Reports an error if there is none, or no best one.
    ///
    /// `explicit` holds the template arguments that the call writes, if it has angle brackets.
    pub(super) fn resolve(
        &mut self,
        callee: Ident,
        explicit: Option<&[TemplateValue]>,
        args: &[Expr],
        span: Span,
    ) -> Option<FunctionId> {
        if args.iter().any(|arg| arg.ty.is_error()) {
            return None;
        }
        let candidates = self.candidates(callee.name, explicit, args);
        let Some(best) = candidates.iter().min_by_key(|candidate| candidate.rank) else {
            if explicit.is_none()
                && let Some(only) = self.only_function_wanting_uniform(callee.name, args)
            {
                // Converting the arguments will fail, with an error that says why the value is varying.
                return Some(only);
            }
            self.report_no_match(callee.name, args, span);
            return None;
        };
        let mut tied = SmallVec::<[Overload; 2]>::new();
        for candidate in &candidates {
            if candidate.rank == best.rank {
                tied.push(Overload::Function(candidate.id));
            }
        }
        if tied.len() > 1 {
            self.report_tie(callee.name, args, &tied, span);
            return None;
        }
        self.warn_of_avoidable_loss(callee.name, args, best, &candidates, span);
        Some(best.id)
    }

    /// Whether any function of this name can take these arguments.
    pub(super) fn can_call(&mut self, name: Name, args: &[Expr]) -> bool {
        !self.candidates(name, None, args).is_empty()
    }

    /// The functions and instances of templates that can take these arguments, each with its rank.
    fn candidates(&mut self, name: Name, explicit: Option<&[TemplateValue]>, args: &[Expr]) -> Vec<Candidate> {
        let arguments: SmallVec<[Argument; 4]> = args.iter().map(|expr| self.classify_argument(expr)).collect();
        let types: SmallVec<[Ty; 4]> = arguments.iter().map(|argument| argument.ty).collect();

        // Nothing beats a function of the file that converts nothing, so the others need not be tried. A null pointer
        // is the exception: it suits a pointer of any type at no cost, so another function could tie.
        if explicit.is_none()
            && !args.iter().any(|arg| arg.is_null(self))
            && let Some(id) = self.only_exact_overload(name, &types)
            && let Some(exact) = self.rank_function(id, 0, &arguments)
            && exact.rank == Rank::default()
        {
            return vec![exact];
        }

        let mut candidates = Vec::new();
        for overload in self.plausible_overloads(name, args) {
            let (id, generality) = match overload {
                // Angle brackets ask for a template.
                Overload::Function(_) if explicit.is_some() => continue,
                Overload::Function(id) if self.is_library(id) => (id, 1),
                Overload::Function(id) => (id, 0),
                Overload::Template(template) => {
                    let Some(id) = self.deduced_instance(template, explicit.unwrap_or_default(), args, &types) else {
                        continue;
                    };
                    (id, self.generality(template))
                }
            };
            if let Some(candidate) = self.rank_function(id, generality, &arguments) {
                candidates.push(candidate);
            }
        }
        candidates
    }

    fn classify_argument<'a>(&mut self, expr: &'a Expr) -> Argument<'a> {
        let kind = if expr.is_literal {
            ArgumentKind::Literal
        } else if self.known_value(expr).is_some() {
            ArgumentKind::ConstantExpression
        } else {
            ArgumentKind::Variable
        };
        Argument { expr, ty: self.value_type(expr), kind }
    }

    /// Whether a call can have this many arguments: a function's last parameters may have defaults.
    fn takes_argument_count(&self, id: FunctionId, count: usize) -> bool {
        let function = &self.program.functions[id];
        let params = self.types()[function.signature].params.len();
        let has_default = |position| matches!(function.defaults.get(position), Some(Some(_)));
        count <= params && (count..params).all(has_default)
    }

    /// Gives `None`, and reports nothing, if the function cannot take the arguments.
    fn rank_function(&mut self, id: FunctionId, generality: u32, arguments: &[Argument]) -> Option<Candidate> {
        if !self.takes_argument_count(id, arguments.len()) {
            return None;
        }
        let signature = self.types()[self.program.functions[id].signature].clone();
        let last_kind = arguments.iter().map(|argument| argument.kind).max().unwrap_or(ArgumentKind::Variable);
        let mut costs = SmallVec::new();
        let mut rank = Rank { generality, ..Rank::default() };
        for (position, argument) in arguments.iter().enumerate() {
            let param = signature.params[position].with_const(self.program.functions[id].const_params[position]);
            let cost = self.argument_cost(argument.expr, argument.ty, param)?;
            costs.push(cost);
            if cost >= cost::LAST_RESORT {
                rank.last_resorts += 1;
            }
            if argument.expr.ty.is_array() && param.is_pointer() {
                rank.element_mismatch += self.element_mismatch(argument.ty, param);
            }
            let fit = match argument.kind {
                ArgumentKind::Variable => &mut rank.variables,
                ArgumentKind::ConstantExpression => &mut rank.constant_expressions,
                ArgumentKind::Literal => &mut rank.literals,
            };
            fit.total_cost += u64::from(cost);
            // Narrowing is counted only so that a later kind of argument does not get to settle a tie.
            if argument.kind < last_kind && narrows(argument.ty, self.referent(param)) {
                fit.narrowed += 1;
            }
        }
        Some(Candidate { id, costs, rank })
    }
}
