//! What is reported when a call has no best function, or has one that may surprise.

use super::Checker;
use super::argument_costs::cost;
use super::conversions::Refusal;
use super::overload_sets::Overload;
use super::overloads::Candidate;
use crate::lang::constant;
use crate::lang::lex::Name;
use crate::lang::typed::{Constant, Expr, FunctionId};
use crate::lang::types::{Shape, Ty};
use crate::source::Span;
use crate::source::diagnostic::Diagnostic;

/// How many of a name's functions an error lists.
const CANDIDATES_SHOWN: usize = 12;

impl Checker<'_> {
    /// Warns if the chosen function may change the value of an argument that another function takes more cheaply.
    pub(super) fn warn_of_avoidable_loss(
        &mut self,
        name: Name,
        args: &[Expr],
        best: &Candidate,
        all: &[Candidate],
        span: Span,
    ) {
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

    pub(super) fn report_tie(&mut self, name: Name, args: &[Expr], tied: &[Overload], span: Span) {
        let message = format!("the call `{}` could mean more than one function", self.spell_call(name, args));
        let error = self.list_candidates(Diagnostic::error(span, message), tied);
        self.report(error.help("cast the arguments to the types of the one that is meant"));
    }

    /// A name's only function, if it wants a uniform argument where the call has a varying one. Reports nothing.
    pub(super) fn only_function_wanting_uniform(&mut self, name: Name, args: &[Expr]) -> Option<FunctionId> {
        let only = self.only_function(name)?;
        let signature = self.types()[self.program.functions[only].signature].clone();
        if signature.params.len() != args.len() {
            return None;
        }
        for (arg, &param) in args.iter().zip(&signature.params) {
            let ty = self.value_type(arg);
            if matches!(self.convertible(ty, false, param), Err(Refusal::Varying)) {
                return Some(only);
            }
        }
        None
    }

    pub(super) fn report_no_match(&mut self, name: Name, args: &[Expr], span: Span) {
        let overloads = self.overloads_of(name);
        let message = format!("no function matches the call `{}`", self.spell_call(name, args));
        let error = self.list_candidates(Diagnostic::error(span, message), &overloads);
        self.report(self.mention_later_declaration(error, name));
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
