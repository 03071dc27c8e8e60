//! Calls of the operations on matrix tiles: those of `amx.isph`, and the LLVM intrinsics that ispc has for them.

use super::Checker;
use super::conversions::Purpose;
use crate::ir::Op;
use crate::ir::tile::{TileOp, TileOperand};
use crate::kernel::Scalar;
use crate::lang::lex::Name;
use crate::lang::syntax;
use crate::lang::typed::{Expr, ExprKind};
use crate::lang::types::{Ty, Variability};
use crate::source::Span;
use crate::source::diagnostic::Diagnostic;

const INTRINSIC: &str = "@llvm.";
/// What the macros of `amx.isph` call.
const FROM_HEADER: &str = "__amx_";

/// What follows `@llvm.x86.` or [`FROM_HEADER`].
const NAMES: [(&str, TileOp); 13] = [
    ("ldtilecfg", TileOp::LoadConfig),
    ("sttilecfg", TileOp::StoreConfig),
    ("tilerelease", TileOp::Release),
    ("tilezero", TileOp::Zero),
    ("tileloadd64", TileOp::Load),
    ("tileloaddt164", TileOp::LoadOnce),
    ("tilestored64", TileOp::Store),
    ("tdpbssd", TileOp::DotSignedSigned),
    ("tdpbsud", TileOp::DotSignedUnsigned),
    ("tdpbusd", TileOp::DotUnsignedSigned),
    ("tdpbuud", TileOp::DotUnsignedUnsigned),
    ("tdpbf16ps", TileOp::DotBrainFloats),
    ("tdpfp16ps", TileOp::DotHalves),
];

impl Checker<'_> {
    /// Checks a call, if its name is an intrinsic's or an operation's on tiles.
    pub(super) fn tile_call(&mut self, name: Name, args: &[syntax::Expr], span: Span) -> Option<Expr> {
        let text = &self.names[name];
        let named = |rest: &str| NAMES.iter().find(|row| row.0 == rest).map(|row| row.1);
        let op = match text.strip_prefix(INTRINSIC) {
            None => named(text.strip_prefix(FROM_HEADER)?)?,
            Some(rest) => match rest.strip_prefix("x86.").and_then(named) {
                Some(op) if self.options.llvm_intrinsics => op,
                Some(_) => return Some(self.fail(span, format!("`{text}` needs `--enable-llvm-intrinsics`"))),
                None => {
                    let error = Diagnostic::error(span, format!("the LLVM intrinsic `{text}` is not supported"));
                    return Some(
                        self.fail_with(error.note("lanelift does not use LLVM, and knows only those for matrix tiles")),
                    );
                }
            },
        };
        self.program.has_tiles = true;
        if args.len() != op.operands().len() {
            let message =
                format!("this operation on tiles takes {} arguments, not {}", op.operands().len(), args.len());
            return Some(self.fail(span, message));
        }
        let args = args.iter().zip(op.operands()).map(|(arg, &kind)| self.tile_operand(arg, kind)).collect();
        Some(Expr::new(ExprKind::Builtin(Op::Tile(op), args), Ty::VOID, span))
    }

    fn tile_operand(&mut self, arg: &syntax::Expr, kind: TileOperand) -> Expr {
        match kind {
            TileOperand::Tile => self.value_as(arg, Ty::uniform(Scalar::U8), Purpose::Operand),
            TileOperand::Stride => self.value_as(arg, Ty::uniform(Scalar::I64), Purpose::Operand),
            TileOperand::Address => {
                let anything = self.program.types.pointer(Ty::VOID.with_const(true), Variability::Uniform);
                self.value_as(arg, anything, Purpose::Operand)
            }
        }
    }
}
