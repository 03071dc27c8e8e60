//! Which operations run in the same float mode.
//!
//! The mode says whether denormals count as zero, so it is a hidden operand of float arithmetic. A function's
//! instructions fall into *epochs*, each begun by an instruction that may change the mode or by a join of two
//! epochs. An operation may be shared or moved only within its epoch.

use super::settles;
use crate::ir::semantics::to_f64;
use crate::ir::types::F32;
use crate::ir::{Block, Cfg, Func, Inst, Module, Op, Type, TypeExt};
use cranelift_entity::SecondaryMap;

/// Whether any function of a module sets the mode.
pub(crate) fn is_ever_set(module: &Module) -> bool {
    module.functions().any(|(_, func)| func.each_inst().any(|inst| func.op(inst) == Op::SetFloatMode))
}

/// Whether an operation may change the mode, in a module that sets it.
pub(crate) fn may_change(op: Op) -> bool {
    matches!(op, Op::SetFloatMode | Op::Call(..) | Op::CallIndirect(_))
}

/// Whether the mode can change what an operation gives, for a first operand of this type.
pub(crate) fn affects(op: Op, operand: Type) -> bool {
    let moves_bits = matches!(
        op,
        Op::FNeg | Op::FAbs | Op::CopySign | Op::And | Op::Or | Op::Xor | Op::Not | Op::AndNot | Op::BitSelect
    );
    operand.has_float_lanes() && (op.is_lanewise() && !moves_bits || matches!(op, Op::Reduce(_)))
}

/// Whether the mode can change what an instruction gives.
pub(crate) fn affects_inst(func: &Func, inst: Inst) -> bool {
    func.args(inst).first().is_some_and(|&operand| affects(func.op(inst), func.ty(operand)))
}

/// Whether the mode can change one lane of an operation, which has these operands and this result in the default mode.
pub(crate) fn affects_lane(op: Op, (operand, args): (Type, &[u64]), (ty, result): (Type, u64)) -> bool {
    affects(op, operand) && (args.iter().any(|&bits| may_be_flushed(operand, bits)) || may_be_flushed(ty, result))
}

/// Whether a lane is a float that the mode can make zero. The least normal number may have been rounded up to.
fn may_be_flushed(ty: Type, bits: u64) -> bool {
    ty.has_float_lanes() && is_tiny(ty, bits, 1.0)
}

/// Whether a sum of this lane and others can be a denormal.
pub(crate) fn may_sum_to_denormal(ty: Type, bits: u64) -> bool {
    ty.has_float_lanes() && is_tiny(ty, bits, 1.0 / f64::EPSILON)
}

fn is_tiny(ty: Type, bits: u64, margin: f64) -> bool {
    let least_normal = if ty.lane_type() == F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
    let size = to_f64(ty, bits).abs();
    size != 0.0 && size <= least_normal * margin
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Epoch {
    /// The mode that the function was called in.
    #[default]
    Entry,
    After(Inst),
    Join(Block),
}

/// The epoch in which each block begins.
pub(crate) fn epochs(func: &Func, cfg: &Cfg) -> SecondaryMap<Block, Epoch> {
    let mut last_changes: SecondaryMap<Block, Option<Inst>> = SecondaryMap::new();
    for &block in cfg.order() {
        last_changes[block] = func.insts(block).rfind(|&inst| may_change(func.op(inst)));
    }
    let mut starts: SecondaryMap<Block, Option<Epoch>> = SecondaryMap::new();
    starts[func.entry()] = Some(Epoch::Entry);
    let is_settled = settles(|| {
        let mut changed = false;
        for &block in &cfg.order()[1..] {
            let sources = cfg.preds(block).iter().map(|&edge| func.source(edge));
            let mut incoming = sources.filter_map(|source| last_changes[source].map(Epoch::After).or(starts[source]));
            let first = incoming.next();
            let is_join = starts[block] == Some(Epoch::Join(block)) || incoming.any(|other| Some(other) != first);
            let start = if is_join { Some(Epoch::Join(block)) } else { first };
            changed |= start != starts[block];
            starts[block] = start;
        }
        changed
    });
    let mut epochs = SecondaryMap::new();
    for &block in cfg.order() {
        epochs[block] = starts[block].filter(|_| is_settled).unwrap_or(Epoch::Join(block));
    }
    epochs
}
