//! A tree of instructions that does a shuffle, and its cost.

use crate::isa::x86::inst::Role;
use crate::isa::x86::opcodes::Opcode::{self, *};
use smallvec::SmallVec;
use std::rc::Rc;

/// How to get one register. Cloning a plan shares its steps, which are then made and counted only once.
#[derive(Clone, Debug)]
pub(crate) enum Plan {
    /// The shuffle's first or second operand.
    Source(usize),
    Undefined,
    /// A constant vector.
    Vector(Rc<[u8]>),
    /// A constant in a mask register.
    Mask(u64),
    Step(Rc<Step>),
}

/// One instruction, with the plans of its operands.
#[derive(Debug)]
pub(crate) struct Step {
    pub(crate) opcode: Opcode,
    pub(crate) size: u8,
    pub(crate) immediate: i32,
    pub(crate) operands: SmallVec<[(Role, Plan); 3]>,
}

impl Plan {
    pub(super) fn step(opcode: Opcode, size: usize, immediate: usize, operands: &[(Role, &Plan)]) -> Plan {
        let operands = operands.iter().map(|&(role, plan)| (role, plan.clone())).collect();
        Plan::Step(Rc::new(Step { opcode, size: size as u8, immediate: immediate as i32, operands }))
    }

    pub(super) fn unary(opcode: Opcode, size: usize, b: &Plan) -> Plan {
        Plan::unary_imm(opcode, size, b, 0)
    }

    pub(super) fn unary_imm(opcode: Opcode, size: usize, b: &Plan, immediate: usize) -> Plan {
        Plan::step(opcode, size, immediate, &[(Role::B, b)])
    }

    pub(super) fn binary(opcode: Opcode, size: usize, a: &Plan, b: &Plan) -> Plan {
        Plan::binary_imm(opcode, size, a, b, 0)
    }

    pub(super) fn binary_imm(opcode: Opcode, size: usize, a: &Plan, b: &Plan, immediate: usize) -> Plan {
        Plan::step(opcode, size, immediate, &[(Role::A, a), (Role::B, b)])
    }

    /// The high half of a register of this size.
    pub(super) fn high_half(size: usize, whole: &Plan) -> Plan {
        Plan::step(if size == 64 { Vextractf64x4 } else { Vextractf128 }, size, 1, &[(Role::A, whole)])
    }

    /// A register of this size, from the low halves of two others.
    pub(super) fn join(size: usize, low: &Plan, high: &Plan) -> Plan {
        Plan::binary_imm(if size == 64 { Vinsertf64x4 } else { Vinsertf128 }, size, low, high, 1)
    }

    pub(super) fn vector(bytes: impl IntoIterator<Item = u8>) -> Plan {
        Plan::Vector(bytes.into_iter().collect())
    }

    /// Roughly, the sum of its instructions' reciprocal throughputs, in quarters of a cycle.
    pub(super) fn cost(&self) -> u32 {
        self.cost_without(&mut SmallVec::new())
    }

    fn cost_without(&self, counted: &mut SmallVec<[*const Step; 16]>) -> u32 {
        let step = match self {
            Plan::Source(_) | Plan::Undefined => return 0,
            Plan::Vector(_) | Plan::Mask(_) => return 1,
            Plan::Step(step) if counted.contains(&Rc::as_ptr(step)) => return 0,
            Plan::Step(step) => step,
        };
        counted.push(Rc::as_ptr(step));
        let own = match step.opcode {
            Blendps | Pblendd | Andps | Pand | Por | Orps | Pandn | Andnps => 2,
            Vinsertf128 | Vextractf128 | Vperm2f128 | Pblendvb | Pblendvb_vex => 4,
            Vpermq | Vpermpd | Vpermd | Vpermps => 5,
            _ => 3,
        };
        own + step.operands.iter().map(|(_, operand)| operand.cost_without(counted)).sum::<u32>()
    }
}
