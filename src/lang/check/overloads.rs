//! Chooses which of the functions of one name a call means.
//!
//! The idea: variables decide, and constants follow. Whoever writes `clamp(x, 0, 1)` means the `clamp` of the
//! type of `x`, however many integers stand beside it.
//!
//! The rule: passing an argument to a parameter has a cost, which `argument_costs.rs` gives. Of the functions
//! that can take all of the arguments:
//!
//! 1. Keep those whose total cost for the variables is lowest.
//! 2. If the call also has constants, keep those that narrow the fewest variables.
//! 3. Do the same for the constant expressions, such as `-1`, and then for the literals.
//! 4. Prefer the file's functions to the library's, and both to templates.
//!
//! If more than one is left, the call is an error. For `clamp(x, 0, 1)` with a varying `float x`:
//!
//! | Function | Cost for `x` | Cost for `0` and `1` | |
//! | --- | --- | --- | --- |
//! | `clamp(float, float, float)` | 0 | 384 | Wins at the first step |
//! | `clamp(double, double, double)` | 8 | 384 | |
//! | `clamp(int, int, int)` | 64 | 32 | |
//!
//! ispc has no second step, and counts a constant expression as a variable. `scripts/compare_overloads.py`
//! checks that a call which ispc accepts means another function for no other reason.

use super::Checker;
use super::argument_costs::{cost, narrows};
use super::conversions::Refusal;
use super::overload_sets::Overload;
use crate::lang::constant;
use crate::lang::lex::Name;
use crate::lang::syntax::Ident;
use crate::lang::typed::{Constant, Expr, FunctionId, TemplateValue};
use crate::lang::types::{Shape, Ty};
use crate::source::Span;
use crate::source::diagnostic::Diagnostic;
use smallvec::SmallVec;

/// How many of a name's functions an error lists.
const CANDIDATES_SHOWN: usize = 12;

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
    cost: u64,
    narrowed: u32,
}

/// How well a function suits a call. Fields compare in order, and less is better: that order is the rule.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// How many arguments need a conversion that ispc does not allow. So what ispc accepts keeps its meaning.
    last_resorts: u32,
    variables: Fit,
    constant_expressions: Fit,
    literals: Fit,
    /// An array prefers a pointer to its own elements to a `void *`, where ispc would find a tie.
    element_mismatch: u32,
    /// 0 for a function of the file, 1 for one of the library, and more for an instance of a template.
    generality: u32,
}

/// A function that can take a call's arguments.
struct Candidate {
    id: FunctionId,
    /// The cost of each argument.
    costs: SmallVec<[u32; 4]>,
    rank: Rank,
}

impl Checker<'_> {
    /// The function that a call means. Reports an error if there is none, or no best one.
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
            return self.report_no_match(callee, explicit.is_some(), args, span);
        };
        let tied = candidates.iter().filter(|other| other.rank == best.rank);
        if tied.clone().count() > 1 {
            let tied: Vec<Overload> = tied.map(|candidate| Overload::Function(candidate.id)).collect();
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

    /// `explicit` holds the template arguments that the call writes, if it has angle brackets.
    fn candidates(&mut self, name: Name, explicit: Option<&[TemplateValue]>, args: &[Expr]) -> Vec<Candidate> {
        let arguments: SmallVec<[Argument; 4]> = args.iter().map(|expr| self.argument(expr)).collect();
        let types: SmallVec<[Ty; 4]> = arguments.iter().map(|argument| argument.ty).collect();

        // Nothing beats a function of the file that converts nothing, so the others need not be tried. Only a null
        // pointer could make one of them as good.
        if explicit.is_none()
            && !args.iter().any(|arg| arg.is_null(self))
            && let Some(id) = self.only_exact_overload(name, &types)
            && let Some(exact) = self.candidate(id, 0, &arguments)
            && exact.rank == Rank::default()
        {
            return vec![exact];
        }

        let mut candidates = Vec::new();
        for overload in self.plausible_overloads(name, args) {
            let (id, generality) = match overload {
                Overload::Function(_) if explicit.is_some() => continue,
                Overload::Function(id) => (id, u32::from(self.is_library(id))),
                Overload::Template(template) => {
                    let Some(id) = self.deduced_instance(template, explicit.unwrap_or_default(), args, &types) else {
                        continue;
                    };
                    (id, self.generality(template))
                }
            };
            candidates.extend(self.candidate(id, generality, &arguments));
        }
        candidates
    }

    fn argument<'a>(&mut self, expr: &'a Expr) -> Argument<'a> {
        let kind = if expr.is_literal {
            ArgumentKind::Literal
        } else if self.known_value(expr).is_some() {
            ArgumentKind::ConstantExpression
        } else {
            ArgumentKind::Variable
        };
        Argument { expr, ty: self.value_type(expr), kind }
    }

    /// Ranks a function, or gives nothing if it cannot take the arguments.
    fn candidate(&mut self, id: FunctionId, generality: u32, arguments: &[Argument]) -> Option<Candidate> {
        let function = &self.program.functions[id];
        let signature = self.types()[function.signature].clone();
        let has_default = |position| function.defaults.get(position).is_some_and(Option::is_some);
        let mut left_out = arguments.len()..signature.params.len();
        if arguments.len() > signature.params.len() || !left_out.all(has_default) {
            return None;
        }

        let last_to_decide = arguments.iter().map(|argument| argument.kind).max();
        let mut candidate = Candidate { id, costs: SmallVec::new(), rank: Rank { generality, ..Rank::default() } };
        for (position, argument) in arguments.iter().enumerate() {
            let param = signature.params[position].with_const(self.program.functions[id].const_params[position]);
            let cost = self.argument_cost(argument.expr, argument.ty, param)?;
            candidate.costs.push(cost);
            candidate.rank.last_resorts += u32::from(cost >= cost::LAST_RESORT);
            if argument.expr.ty.is_array() && param.is_pointer() {
                candidate.rank.element_mismatch += self.element_mismatch(argument.ty, param);
            }
            let fit = match argument.kind {
                ArgumentKind::Variable => &mut candidate.rank.variables,
                ArgumentKind::ConstantExpression => &mut candidate.rank.constant_expressions,
                ArgumentKind::Literal => &mut candidate.rank.literals,
            };
            fit.cost += u64::from(cost);
            // Narrowing counts only where a tie would be left to a lesser kind of argument. So `max(x, n)` of a
            // `float` and an `int` stays an error, as it is in ispc.
            if Some(argument.kind) < last_to_decide && narrows(argument.ty, self.referent(param)) {
                fit.narrowed += 1;
            }
        }
        Some(candidate)
    }

    /// What a reference refers to. Any other type stands for itself.
    pub(super) fn referent(&self, ty: Ty) -> Ty {
        self.types().target(ty).filter(|_| ty.is_reference()).unwrap_or(ty)
    }

    /// Warns if the chosen function may change the value of an argument that another function takes more cheaply.
    fn warn_of_avoidable_loss(&mut self, name: Name, args: &[Expr], best: &Candidate, all: &[Candidate], span: Span) {
        let signature = self.types()[self.program.functions[best.id].signature].clone();
        for (position, (arg, &param)) in args.iter().zip(&signature.params).enumerate() {
            let cost = best.costs[position];
            let param = self.referent(param);
            let may_change = match self.known_value(arg) {
                Some(value) => is_lost_in_conversion(value, arg.ty, param),
                None => cost >= cost::CONVERTS && arg.ty.shape != param.shape,
            };
            if may_change && all.iter().any(|other| other.costs[position] < cost) {
                let (call, chosen) = (self.spell_call(name, args), self.spell_function(best.id));
                let warning =
                    Diagnostic::advisory(span, format!("the call `{call}` is ambiguous; it means `{chosen}`"))
                        .label(arg.span, format!("this becomes `{}`", self.spell(param)))
                        .help("cast the arguments to the types of the one that is meant");
                return self.report_warning(warning);
            }
        }
    }

    fn report_tie(&mut self, name: Name, args: &[Expr], tied: &[Overload], span: Span) {
        let message = format!("the call `{}` could mean more than one function", self.spell_call(name, args));
        let error = self.list_candidates(Diagnostic::error(span, message), tied);
        self.report(error.help("cast the arguments to the types of the one that is meant"));
    }

    /// If a name's only function wants a uniform argument and gets a varying one, this still gives that function.
    /// Converting the argument then reports the better error, which says why the value is varying.
    fn report_no_match(&mut self, callee: Ident, is_instance: bool, args: &[Expr], span: Span) -> Option<FunctionId> {
        let overloads = self.overloads_of(callee.name);
        if let [Overload::Function(only)] = overloads[..]
            && !is_instance
        {
            let signature = self.types()[self.program.functions[only].signature].clone();
            let must_be_uniform = |(arg, &param): (&Expr, &Ty)| {
                let ty = self.value_type(arg);
                matches!(self.convertible(ty, false, param), Err(Refusal::Varying))
            };
            if signature.params.len() == args.len() && args.iter().zip(&signature.params).any(must_be_uniform) {
                return Some(only);
            }
        }
        let message = format!("no function matches the call `{}`", self.spell_call(callee.name, args));
        let error = self.list_candidates(Diagnostic::error(span, message), &overloads);
        self.report(self.mention_later_declaration(error, callee.name));
        None
    }

    fn list_candidates(&self, mut error: Diagnostic, overloads: &[Overload]) -> Diagnostic {
        for &overload in overloads.iter().take(CANDIDATES_SHOWN) {
            error = error.note(match overload {
                Overload::Function(id) => format!("candidate: `{}`", self.spell_function(id)),
                Overload::Template(id) => format!("candidate: `{}`", self.spell_template(id)),
            });
        }
        match overloads.len().saturating_sub(CANDIDATES_SHOWN) {
            0 => error,
            more => error.note(format!("and {more} more")),
        }
    }

    fn spell_call(&self, name: Name, args: &[Expr]) -> String {
        let mut types = Vec::new();
        for arg in args {
            let is_const = arg.ty.constant || arg.place().is_some_and(|place| place.ty.constant);
            types.push(self.spell(arg.ty.with_const(is_const)));
        }
        format!("{}({})", &self.names[name], types.join(", "))
    }

    pub(super) fn spell_function(&self, id: FunctionId) -> String {
        let function = &self.program.functions[id];
        let ty = Ty { shape: Shape::Function(function.signature), ..Ty::VOID };
        self.types().spell_around(ty, self.names[function.name].into(), self.names)
    }
}

/// Whether a constant is converted to an integer type that cannot hold it, as 300 or 0.5 is to `int8`.
fn is_lost_in_conversion(value: &Constant, from: Ty, to: Ty) -> bool {
    let (Some(from), Some(to)) = (from.arithmetic(), to.arithmetic()) else { return false };
    if !to.is_integer() {
        return false;
    }
    let is_lost = |&bits: &u64| {
        let converted = constant::integer_value(to, constant::convert(from, to, bits));
        if from.is_float() {
            converted as f64 != constant::float_value(from, bits)
        } else {
            converted != constant::integer_value(from, bits)
        }
    };
    match value {
        Constant::Bits(bits) => is_lost(bits),
        Constant::Lanes(lanes) => lanes.iter().any(is_lost),
        Constant::Global(..) | Constant::Function(_) => false,
    }
}
