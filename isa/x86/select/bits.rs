//! The idioms of scalar bit manipulation that have an instruction of their own.

use super::{Selector, operation_size};
use crate::analysis::range::Range;
use crate::ir::{Node, Type, Value};
use crate::isa::Features;
use crate::isa::x86::body::FixedRegs;
use crate::isa::x86::inst::{Condition, Inst};
use crate::isa::x86::opcodes::Opcode::{self, *};
use crate::isa::x86::registers::{GENERAL, RCX, Reg};

impl Selector<'_> {
    /// One instruction for `a & b` and for the operation that gives one of them, if there is one.
    pub(super) fn and_idiom(&mut self, ty: Type, a: Value, b: Value) -> Option<Reg> {
        if !self.has(Features::AVX2) || ty.bytes() < 4 {
            return None;
        }
        let size = operation_size(ty);
        for (value, mask) in [(a, b), (b, a)] {
            let reg = self.reg(value);
            match self.local_node(mask) {
                // `x & (x - 1)` clears the lowest set bit, and `x & -x` keeps only that.
                Node::Add { a, b } if a == value && self.immediate(b) == Some(-1) => {
                    return Some(self.unary(Blsr, size, reg));
                }
                Node::Neg { value: negated } if negated == value => return Some(self.unary(Blsi, size, reg)),
                Node::Not { value: cleared } => return Some(self.binary(Andn, size, self.reg(cleared), reg)),
                // `x & ((1 << n) - 1)` keeps the low bits. Unlike a shift, `bzhi` does not wrap its count.
                Node::Add { a, b }
                    if self.immediate(b) == Some(-1)
                        && let Some(count) = self.position_of_bit(a) =>
                {
                    let most = ty.bits() as i32 - 1;
                    let is_in_range = Range::of(self.func, count).is_within(0, most.into());
                    let count =
                        if is_in_range { self.reg(count) } else { self.unary_imm(And_imm, 4, self.reg(count), most) };
                    return Some(self.binary(Bzhi, size, count, reg));
                }
                _ => {}
            }
        }
        None
    }

    /// The `n` of `1 << n`.
    fn position_of_bit(&self, value: Value) -> Option<Value> {
        match self.local_node(value) {
            Node::Shl { value, count } if self.immediate(value) == Some(1) => Some(count),
            _ => None,
        }
    }

    /// If `a & b` is one bit that is chosen at run time, tests that, and gives the condition under which it is set.
    pub(super) fn test_bit(&mut self, a: Value, b: Value) -> Option<Condition> {
        let (value, position) = match self.local_node(a) {
            _ if self.ty(a).bytes() < 4 => return None,
            Node::ShrU { value, count } | Node::ShrS { value, count }
                if self.immediate(b) == Some(1) && self.immediate(count).is_none() =>
            {
                (value, count)
            }
            _ if let Some(position) = self.position_of_bit(a) => (b, position),
            _ => (a, self.position_of_bit(b)?),
        };
        self.push(Inst::new(Bt, operation_size(self.ty(a))).a(self.reg(position)).b(self.reg(value)));
        Some(Condition::BELOW)
    }

    pub(super) fn rotate_integer(&mut self, ty: Type, value: Reg, count: Value) -> Reg {
        let (size, most) = (operation_size(ty), ty.bits() as i32 - 1);
        match self.func.constant_of(count) {
            // `rorx` leaves its operand as it was.
            Some(count) if self.has(Features::AVX2) => {
                self.unary_imm(Rorx, size, value, (count as i32).wrapping_neg() & most)
            }
            Some(count) => self.unary_imm(Rol_imm, size, value, count as i32 & most),
            None => self.by_count_in_cl(Rol, size, value, self.reg(count)),
        }
    }

    /// A shift or a rotation in its oldest form.
    pub(super) fn by_count_in_cl(&mut self, opcode: Opcode, size: u8, value: Reg, count: Reg) -> Reg {
        let dst = self.new_reg(GENERAL, size);
        let mut fixed = FixedRegs::default();
        fixed.add_use(count, RCX);
        self.push_with_fixed(Inst::new(opcode, size).dst(dst).b(value), fixed);
        dst
    }
}
