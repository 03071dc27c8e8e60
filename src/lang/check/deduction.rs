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
    /// How many of the first values the call has written in angle brackets. The arguments do not change those.
    explicit: usize,
    /// Whether two arguments have asked for different values of one parameter.
    has_conflict: bool,
}

impl Deduction<'_> {
    /// Records the value that an argument asks for, if `name` is one of the template's parameters.
    fn record(&mut self, name: Name, value: TemplateValue) {
        let Some(position) = self.params.iter().position(|param| param.name.name == name) else { return };
        if position < self.explicit {
            return;
        }
        match (&mut self.values[position], value) {
            (unknown @ None, _) => *unknown = Some(value),
            // A type that is uniform for one argument and varying for another becomes varying.
            (Some(TemplateValue::Type(earlier)), TemplateValue::Type(ty)) if earlier.shape == ty.shape => {
                *earlier = earlier.varying_if(ty.is_varying()).with_const(earlier.constant || ty.constant);
            }
            (Some(earlier), _) => self.has_conflict |= *earlier != value,
        }
    }

    /// Records the length of an array or a short vector, if the parameter writes a plain name for it.
    fn record_length(&mut self, written: &syntax::Expr, length: u32) {
        if let syntax::ExprKind::Name(name) = written.kind {
            self.record(name, TemplateValue::Constant(Ty::uniform(Scalar::U32), length.into()));
        }
    }
}

impl Checker<'_> {
    /// The instance that a call with these arguments would mean. `types` are those of their values. Gives `None`, and
    /// reports nothing, if the arguments leave a parameter open or disagree about one.
    pub(super) fn deduced_instance(
        &mut self,
        id: TemplateId,
        explicit: &[TemplateValue],
        args: &[Expr],
        types: &[Ty],
    ) -> Option<FunctionId> {
        let syntax = self.template_syntax(id).clone();
        if explicit.len() >= syntax.params.len() {
            return self.instance(id, explicit.to_vec());
        }
        let mut values: Vec<_> = explicit.iter().copied().map(Some).collect();
        values.resize(syntax.params.len(), None);
        let mut deduction = Deduction { params: &syntax.params, values, explicit: explicit.len(), has_conflict: false };
        let params = syntax.function.declarator.params().unwrap_or_default();
        for ((param, arg), &value_type) in params.iter().zip(args).zip(types) {
            // A reference sees an array as an array, and sees whether a variable is `const`.
            let is_reference = matches!(param.ty.declarator.derivations.last(), Some(Derivation::Reference));
            let stored_type = arg.ty.with_const(arg.place().is_some_and(|place| place.ty.constant));
            self.deduce(&param.ty, if is_reference { stored_type } else { value_type }, &mut deduction);
        }
        if deduction.has_conflict {
            return None;
        }
        let values: Option<Vec<TemplateValue>> = deduction.values.into_iter().collect();
        self.instance(id, values?)
    }

    /// Matches a parameter's written type against an argument's, from the outside in. If their forms differ, nothing is
    /// learnt, and it is left to the conversion of the argument to refuse it.
    fn deduce(&self, written: &TypeName, mut ty: Ty, deduction: &mut Deduction) {
        for derivation in written.declarator.derivations.iter().rev() {
            ty = match (derivation, ty.shape) {
                (Derivation::Reference, _) => ty,
                (Derivation::Pointer(_) | Derivation::Array(_), Shape::Pointer(target)) => self.types()[target],
                (Derivation::Array(written), Shape::Array(_, length)) => {
                    if let (Some(written), Some(length)) = (written, length) {
                        deduction.record_length(written, length);
                    }
                    self.types().part(ty, 0).ty
                }
                _ => return,
            };
        }
        let Specifiers { base, qualifiers, vector_length, .. } = &written.specifiers;
        if let Some(written) = vector_length {
            let Some(length) = ty.vector_length() else { return };
            deduction.record_length(written, length);
            ty = self.types().part(ty, 0).ty;
        }
        let Base::Named(name) = base else { return };
        // As in ispc, `uniform T` makes `T` varying and `varying T` makes it uniform: the qualifier is taken to be
        // written because it changes something.
        let ty = match qualifiers.first_of(&[Keyword::Uniform, Keyword::Varying]) {
            Some(Keyword::Uniform) => ty.with_variability(Variability::Varying),
            Some(_) => ty.with_variability(Variability::Uniform),
            None => ty,
        };
        let is_const = ty.constant && !qualifiers.has(Keyword::Const);
        deduction.record(name.name, TemplateValue::Type(ty.with_const(is_const)));
    }

    /// Of two templates that match equally well, the one that spells out more of its parameters' types is less general.
    /// Any template is more general than a plain function.
    pub(super) fn generality(&self, id: TemplateId) -> u32 {
        let syntax = self.template_syntax(id);
        let is_template_param = |name: Name| syntax.params.iter().any(|param| param.name.name == name);
        let mut details = 0;
        for param in syntax.function.declarator.params().unwrap_or_default() {
            let Specifiers { base, qualifiers, vector_length, .. } = &param.ty.specifiers;
            let has_fixed_base = !matches!(base, Base::Named(ident) if is_template_param(ident.name));
            let has_variability = qualifiers.has(Keyword::Uniform) || qualifiers.has(Keyword::Varying);
            details += param.ty.declarator.derivations.len();
            details +=
                usize::from(has_fixed_base) + usize::from(vector_length.is_some()) + usize::from(has_variability);
        }
        (u32::MAX / 2).saturating_sub(details as u32) + syntax.params.len() as u32
    }
}
