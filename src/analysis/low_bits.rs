//! How many of the low bits of each integer vector can change what the function does.
//!
//! The low bits of a sum or a product depend only on the low bits of its operands. So where a result is stored as a
//! byte, only eight bits of all that went into it matter, unless a shift brings others down.

use crate::ir::{Cfg, Class, Func, Inst, Node, TypeExt, Value};
use cranelift_entity::SecondaryMap;

pub(crate) struct LowBits(SecondaryMap<Value, u8>);

impl LowBits {
    /// Walks backward, which meets all uses of a value before its definition. All bits that go round a loop matter.
    pub(crate) fn new(func: &Func, cfg: &Cfg) -> Self {
        let mut this = Self(func.dense_map());
        for inst in cfg.order().iter().rev().flat_map(|&block| func.insts(block).rev()) {
            let partly_read = match *func.results(inst) {
                [result] if func.ty(result).is_vector() => this.read_in_part(func, inst, this.of(result)),
                _ => None,
            };
            let Some((operands, bits)) = partly_read else {
                func.args(inst).into_iter().for_each(|value| this.raise(func, value, u32::MAX));
                if func.op(inst).class() == Class::Terminator {
                    this.read_by_edges(func, cfg, inst);
                }
                continue;
            };
            for value in operands {
                this.raise(func, value, bits);
            }
            if let Node::Shl { count, .. } = func.node(inst) {
                this.raise(func, count, u32::MAX);
            }
        }
        this
    }

    pub(crate) fn of(&self, vector: Value) -> u32 {
        self.0[vector].into()
    }

    fn read_by_edges(&mut self, func: &Func, cfg: &Cfg, branch: Inst) {
        for edge in func.edges(func.block_of(branch).expect("a branch ends a block")) {
            let target = func.target(edge);
            let is_known = cfg.position(func.source(edge)) < cfg.position(target);
            for (arg, &param) in func.edge_args(edge).into_iter().zip(func.params(target)) {
                self.raise(func, arg, if is_known { self.of(param) } else { u32::MAX });
            }
        }
    }

    fn raise(&mut self, func: &Func, value: Value, bits: u32) {
        self.0[value] = self.0[value].max(bits.min(func.ty(value).lane_bits()) as u8);
    }

    /// The operands of which an instruction reads only some low bits to give `wanted` bits, and how many it reads.
    fn read_in_part(&self, func: &Func, inst: Inst, wanted: u32) -> Option<([Value; 2], u32)> {
        Some(match func.node(inst) {
            Node::And { a, b } if let Some(kept) = func.constant_of(b) => {
                ([a, b], wanted.min(64 - kept.leading_zeros()))
            }
            Node::Add { a, b }
            | Node::Sub { a, b }
            | Node::Mul { a, b }
            | Node::And { a, b }
            | Node::Or { a, b }
            | Node::Xor { a, b }
            | Node::AndNot { a, b } => ([a, b], wanted),
            Node::Select { condition, taken, other }
                if !func.ty(condition).is_vector() || func.ty(condition).is_mask() =>
            {
                ([taken, other], wanted)
            }
            Node::Neg { value }
            | Node::Not { value }
            | Node::Shl { value, .. }
            | Node::Narrow { value }
            | Node::ExtS { value }
            | Node::ExtU { value } => ([value; 2], wanted),
            Node::ShrU { value, count } | Node::ShrS { value, count } => {
                ([value; 2], wanted + func.constant_of(count)?.min(64) as u32)
            }
            _ => return None,
        })
    }
}
