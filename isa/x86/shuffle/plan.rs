//! A tree of instructions that does a shuffle, and its cost.

use crate::isa::x86::encode::Opcode::{self, *};
use crate::isa::x86::inst::Role;
use smallvec::SmallVec;
use std::rc::Rc;

#[derive(Clone, Debug)]
pub(crate) enum Plan {
    Source(usize),
    Undefined,
    Vector(Rc<[u8]>),
    Mask(u64),
    Step(Rc<Step>),
}

#[derive(Debug)]
pub(crate) struct Step {
    pub(crate) opcode: Opcode,
    pub(crate) size: u8,
    pub(crate) imm: i32,
    pub(crate) operands: SmallVec<[(Role, Plan); 3]>,
}

impl Plan {
    pub(super) fn step<const N: usize>(opcode: Opcode, size: usize, imm: usize, operands: [(Role, &Plan); N]) -> Plan {
        let operands = operands.into_iter().map(|(role, plan)| (role, plan.clone())).collect();
        Plan::Step(Rc::new(Step { opcode, size: size as u8, imm: imm as i32, operands }))
    }

    pub(super) fn unary(opcode: Opcode, size: usize, imm: usize, b: &Plan) -> Plan {
        Plan::step(opcode, size, imm, [(Role::B, b)])
    }

    pub(super) fn binary(opcode: Opcode, size: usize, imm: usize, a: &Plan, b: &Plan) -> Plan {
        Plan::step(opcode, size, imm, [(Role::A, a), (Role::B, b)])
    }

    pub(super) fn vector(bytes: impl IntoIterator<Item = u8>) -> Plan {
        Plan::Vector(bytes.into_iter().collect())
    }

    /// Roughly, the sum of its instructions' reciprocal throughputs in quarters of a cycle.
    pub(super) fn cost(&self) -> u32 {
        fn add(plan: &Plan, seen: &mut SmallVec<[*const Step; 16]>) -> u32 {
            match plan {
                Plan::Step(step) if !seen.contains(&Rc::as_ptr(step)) => {
                    seen.push(Rc::as_ptr(step));
                    let own = match step.opcode {
                        Blendps | Pblendd | Andps | Pand | Por | Orps | Pandn | Andnps => 2,
                        Vinsertf128 | Vextractf128 | Vperm2f128 | Pblendvb | Pblendvb_vex => 4,
                        Vpermq | Vpermpd | Vpermd | Vpermps => 5,
                        _ => 3,
                    };
                    own + step.operands.iter().map(|(_, operand)| add(operand, seen)).sum::<u32>()
                }
                Plan::Vector(_) | Plan::Mask(_) => 1,
                _ => 0,
            }
        }
        add(self, &mut SmallVec::new())
    }
}
