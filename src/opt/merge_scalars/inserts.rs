//! Finds the vectors that are put together from scalars, as a list such as `{ p[0], p[1], p[2], p[3] }` is.

use super::MOST_LANES;
use crate::ir::{Block, Func, Inst, Node, Op, TypeExt, Value, Values};
use cranelift_entity::SecondaryMap;

/// Inserts, each into the result of the one before, that leave a known scalar in every lane.
pub(super) struct Chain {
    pub(super) last: Inst,
    /// The scalar in each lane. A lane that is undefined repeats another.
    pub(super) lanes: Values,
    /// The scalars that an instruction of the chain uses.
    pub(super) operands: Values,
}

pub(super) fn chains(func: &Func, block: Block, uses: &SecondaryMap<Value, u32>) -> Vec<Chain> {
    let mut chains: Vec<Chain> = Vec::new();
    for inst in func.insts(block).filter(|&inst| matches!(func.op(inst), Op::Insert(_))) {
        let Some(chain) = Chain::ending_at(func, inst, uses) else { continue };
        // A chain that goes on is only a part of the longer one.
        if let Node::Insert { vector, .. } = func.node_of(func.result(inst)) {
            chains.retain(|shorter| func.result(shorter.last) != vector);
        }
        chains.push(chain);
    }
    chains.retain(|chain| chain.operands.len() > 1);
    chains
}

impl Chain {
    fn ending_at(func: &Func, last: Inst, uses: &SecondaryMap<Value, u32>) -> Option<Self> {
        let mut rest = func.result(last);
        let ty = func.ty(rest);
        if ty.is_mask() || ty.lane_count() as usize > MOST_LANES {
            return None;
        }
        let mut lanes: Vec<Option<Value>> = vec![None; ty.lane_count() as usize];
        let mut operands = Values::new();
        while let Node::Insert { lane, vector, scalar } = func.node_of(rest) {
            let is_shared = !operands.is_empty() && uses[rest] > 1;
            if is_shared || lanes[usize::from(lane)].is_some() {
                break;
            }
            lanes[usize::from(lane)] = Some(scalar);
            operands.push(scalar);
            rest = vector;
        }
        let filler = match func.node_of(rest) {
            _ if operands.len() == lanes.len() || func.op_of(rest) == Op::Undef => operands[0],
            Node::Splat { scalar } => {
                operands.push(scalar);
                scalar
            }
            _ => return None,
        };
        Some(Self { last, lanes: lanes.into_iter().map(|lane| lane.unwrap_or(filler)).collect(), operands })
    }
}
