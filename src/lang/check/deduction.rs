//! Finds a template's values from the arguments of a call, and ranks templates that both match.

use super::Checker;
use super::templates::TemplateId;
use crate::kernel::Scalar;
use crate::lang::lex::{Keyword, Name};
use crate::lang::syntax::{self, Base, Derivation, Specifiers, TypeName};
use crate::lang::typed::{Expr, FunctionId, TemplateValue};
use crate::lang::types::{Shape, Ty, Variability};

/// The values found so far for a template's parameters.
struct Deduction<'d> {
    params: &'d [syntax::TemplateParam],
    values: Vec<Option<TemplateValue>>,
    /// How many the call gave itself.
    explicit: usize,
}

impl Deduction<'_> {
    /// Gives nothing if this contradicts what was found before. A type that is both uniform and varying is varying.
    fn record(&mut self, name: Name, value: TemplateValue) -> Option<()> {
        let Some(position) = self.params.iter().position(|param| param.name.name == name) else { return Some(()) };
        match (&mut self.values[position], value) {
            _ if position < self.explicit => {}
            (unknown @ None, _) => *unknown = Some(value),
            (Some(TemplateValue::Type(earlier)), TemplateValue::Type(ty)) if earlier.shape == ty.shape => {
                *earlier = earlier.varying_if(ty.is_varying()).with_const(earlier.constant || ty.constant);
            }
            (Some(earlier), _) => return (*earlier == value).then_some(()),
        }
        Some(())
    }

    fn record_length(&mut self, written: Option<&syntax::Expr>, length: Option<u32>) -> Option<()> {
        match (written.map(|expr| &expr.kind), length) {
            (Some(&syntax::ExprKind::Name(name)), Some(length)) => {
                self.record(name, TemplateValue::Constant(Ty::uniform(Scalar::U32), length.into()))
            }
            _ => Some(()),
        }
    }
}

impl Checker<'_> {
    /// The instance that a call with these arguments would mean. `types` are those of their values.
    pub(super) fn deduced_instance(
        &mut self,
        id: TemplateId,
        explicit: &[TemplateValue],
        args: &[Expr],
        types: &[Ty],
    ) -> Option<FunctionId> {
        let syntax = self.template_syntax(id).clone();
        let mut values: Vec<_> = explicit.iter().copied().map(Some).collect();
        values.resize(syntax.params.len().max(values.len()), None);
        let mut deduction = Deduction { params: &syntax.params, values, explicit: explicit.len() };
        if explicit.len() < syntax.params.len() {
            for ((param, arg), &ty) in syntax.function.declarator.params()?.iter().zip(args).zip(types) {
                let is_reference = matches!(param.ty.declarator.derivations.last(), Some(Derivation::Reference));
                let stored = arg.ty.with_const(arg.place().is_some_and(|place| place.ty.constant));
                self.deduce(&param.ty, if is_reference { stored } else { ty }, &mut deduction)?;
            }
        }
        self.instance(id, deduction.values.into_iter().collect::<Option<_>>()?)
    }

    /// Matches a parameter's written type against an argument's. The conversion refuses what does not fit.
    fn deduce(&self, written: &TypeName, mut ty: Ty, deduction: &mut Deduction) -> Option<()> {
        for derivation in written.declarator.derivations.iter().rev() {
            ty = match (derivation, ty.shape) {
                (Derivation::Reference, _) => ty,
                (Derivation::Pointer(_) | Derivation::Array(_), Shape::Pointer(target)) => self.types()[target],
                (Derivation::Array(written), Shape::Array(_, length)) => {
                    deduction.record_length(written.as_ref(), length)?;
                    self.types().element(ty)?
                }
                _ => return Some(()),
            };
        }
        let Specifiers { base, qualifiers, vector_length, .. } = &written.specifiers;
        if vector_length.is_some() {
            let Some(length) = ty.vector_length() else { return Some(()) };
            deduction.record_length(vector_length.as_deref(), Some(length))?;
            ty = self.types().element(ty)?;
        }
        let Base::Named(name) = base else { return Some(()) };
        // A written variability is taken to be there because the parameter's own is the other one.
        let ty = match qualifiers.first_of(&[Keyword::Uniform, Keyword::Varying]) {
            Some(Keyword::Uniform) => ty.with_variability(Variability::Varying),
            Some(_) => ty.with_variability(Variability::Uniform),
            None => ty,
        };
        deduction.record(name.name, TemplateValue::Type(ty.with_const(ty.constant && !qualifiers.has(Keyword::Const))))
    }

    /// Of two templates that match equally well, the one that says more about its parameters is less general.
    pub(super) fn generality(&self, id: TemplateId) -> u32 {
        let syntax = self.template_syntax(id);
        let detail = |param: &syntax::Param| {
            let Specifiers { base, qualifiers, vector_length, .. } = &param.ty.specifiers;
            let is_fixed =
                !matches!(base, Base::Named(name) if syntax.params.iter().any(|param| param.name.name == name.name));
            let has_variability = qualifiers.has(Keyword::Uniform) || qualifiers.has(Keyword::Varying);
            param.ty.declarator.derivations.len()
                + usize::from(is_fixed)
                + usize::from(vector_length.is_some())
                + usize::from(has_variability)
        };
        let details: usize = syntax.function.declarator.params().unwrap_or_default().iter().map(detail).sum();
        (u32::MAX / 2).saturating_sub(details as u32) + syntax.params.len() as u32
    }
}
