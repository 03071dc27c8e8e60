//! The scalars that a constant initialiser puts in memory.

use super::typed::{Constant, Expr, ExprKind};
use super::types::{Ty, Types};
use crate::source::Span;

/// One uniform or varying scalar of a global variable.
pub(super) struct Datum {
    pub(super) offset: u64,
    pub(super) ty: Ty,
    pub(super) value: Constant,
}

/// Lists the scalars of an initialiser that are not zero, in the order of their offsets. The error is the place of a
/// part that is not constant.
pub(super) fn nonzero_scalars(types: &Types, initializer: &Expr) -> Result<Vec<Datum>, Span> {
    let mut data = Vec::new();
    add_scalars(types, initializer, 0, &mut data)?;
    Ok(data)
}

fn add_scalars(types: &Types, expr: &Expr, offset: u64, data: &mut Vec<Datum>) -> Result<(), Span> {
    match &expr.kind {
        ExprKind::Nothing | ExprKind::Constant(Constant::Bits(0)) => {}
        ExprKind::Constant(value) => types.each_scalar(expr.ty, offset, &mut |part| {
            data.push(Datum { offset: part.offset, ty: part.ty, value: value.clone() });
        }),
        ExprKind::List(parts) if expr.ty.is_aggregate() => {
            for (position, part) in parts.iter().enumerate() {
                add_scalars(types, part, offset + types.part(expr.ty, position).offset, data)?;
            }
        }
        _ => return Err(expr.span),
    }
    Ok(())
}
