//! Scalar integers, and conditions in the flags.

use super::{Selector, by_float, size_of};
use crate::ir::{CondCode, FloatCC, IntCC, Op, Type, Value, semantics};
use crate::isa::x86::convention::{RAX, RCX, RDX};
use crate::isa::x86::encode::Opcode::{self, *};
use crate::isa::x86::features::Features;
use crate::isa::x86::inst::{Address, Condition, GENERAL, Inst, Pinned, Reg};
use regalloc2::{Operand, PRegSet};
use smallvec::smallvec;

fn condition_of(cc: IntCC) -> Condition {
    match cc {
        IntCC::Equal => Condition::EQUAL,
        IntCC::NotEqual => Condition::NOT_EQUAL,
        IntCC::SignedLessThan => Condition::LESS,
        IntCC::SignedGreaterThanOrEqual => Condition::GREATER_OR_EQUAL,
        IntCC::SignedGreaterThan => Condition::GREATER,
        IntCC::SignedLessThanOrEqual => Condition::LESS_OR_EQUAL,
        IntCC::UnsignedLessThan => Condition::BELOW,
        IntCC::UnsignedGreaterThanOrEqual => Condition::ABOVE_OR_EQUAL,
        IntCC::UnsignedGreaterThan => Condition::ABOVE,
        IntCC::UnsignedLessThanOrEqual => Condition::BELOW_OR_EQUAL,
    }
}

impl Selector<'_> {
    pub(super) fn immediate(&self, value: Value) -> Option<i32> {
        self.func.signed_constant_of(value)?.try_into().ok()
    }

    /// A lane-wise operation whose result is a scalar integer.
    pub(super) fn integer(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Reg> {
        let size = size_of(ty);
        let a = self.reg(args[0]);
        Some(match op {
            Op::Add => self.add(size, args[0], args[1]),
            Op::Sub => match self.immediate(args[1]).and_then(i32::checked_neg) {
                Some(negated) => self.make(Inst::new(Lea, size).at(Address::based(a, negated))),
                None => self.binary(Sub, size, a, self.reg(args[1])),
            },
            Op::Mul => self.multiply(size, args),
            Op::And => match self.func.constant_of(args[1]) {
                Some(0xff) => self.zero_extend(a, 1),
                Some(0xffff) => self.zero_extend(a, 2),
                Some(0xffff_ffff) => self.zero_extend(a, 4),
                _ => self.arithmetic([And, And_imm], size, args),
            },
            Op::Or => self.arithmetic([Or, Or_imm], size, args),
            Op::Xor => self.arithmetic([Xor, Xor_imm], size, args),
            Op::AndNot if self.has(Features::AVX2) => self.binary(Andn, size, self.reg(args[1]), a),
            Op::AndNot => {
                let inverted = self.unary(Not, size, self.reg(args[1]));
                self.binary(And, size, inverted, a)
            }
            Op::Not => self.unary(Not, size, a),
            Op::Neg => self.unary(Neg, size, a),
            Op::Abs => {
                let negated = self.unary(Neg, size, a);
                self.push(Inst::new(Test, size).a(a).b(a));
                self.choose(Condition::SIGN.inverse(), size, a, negated)
            }
            Op::MinS | Op::MinU | Op::MaxS | Op::MaxU => {
                let cc = match op {
                    Op::MinS => IntCC::SignedLessThan,
                    Op::MinU => IntCC::UnsignedLessThan,
                    Op::MaxS => IntCC::SignedGreaterThan,
                    _ => IntCC::UnsignedGreaterThan,
                };
                let condition = self.compare_integers(cc, args[0], args[1]);
                self.choose(condition, size, a, self.reg(args[1]))
            }
            Op::Shl | Op::ShrU | Op::ShrS => self.shift_integer(op, ty, a, args[1]),
            Op::MulHiS | Op::MulHiU | Op::DivS | Op::DivU | Op::RemS | Op::RemU if ty.bytes() >= 4 => {
                self.double_width(op, size, a, self.reg(args[1]))
            }
            Op::Popcnt => self.unary(Popcnt, size, a),
            Op::CompressOrder => self.compress_order(a),
            Op::Clz | Op::Ctz => self.count_zeros(op, size, a),
            Op::Select => {
                let condition = self.flags(args[0]);
                self.choose(condition, size, self.reg(args[1]), self.reg(args[2]))
            }
            Op::Icmp(cc) => {
                let condition = self.compare_integers(cc, args[0], args[1]);
                self.set(condition)
            }
            Op::Fcmp(cc) => self.float_condition(cc, args[0], args[1]),
            _ => return None,
        })
    }

    pub(super) fn set(&mut self, condition: Condition) -> Reg {
        self.make(Inst::new(Set, 4).when(condition))
    }

    fn choose(&mut self, condition: Condition, size: u8, then: Reg, otherwise: Reg) -> Reg {
        self.make(Inst::new(Cmov, size).a(otherwise).b(then).when(condition))
    }

    fn arithmetic(&mut self, [general, with_immediate]: [Opcode; 2], size: u8, args: &[Value]) -> Reg {
        match (self.immediate(args[0]), self.immediate(args[1])) {
            (_, Some(imm)) => self.unary_imm(with_immediate, size, self.reg(args[0]), imm),
            (Some(imm), _) => self.unary_imm(with_immediate, size, self.reg(args[1]), imm),
            _ => self.binary(general, size, self.reg(args[0]), self.reg(args[1])),
        }
    }

    /// A sum is a `lea`, which overwrites no operand. The emitter makes it an `add` where it does anyway.
    fn add(&mut self, size: u8, a: Value, b: Value) -> Reg {
        if [a, b].iter().any(|&value| matches!(self.nearby(value).0, Op::Load(_)))
            && [a, b].iter().all(|&value| !self.is_constant(self.reg(value)))
        {
            return self.binary(Add, size, self.reg(a), self.reg(b));
        }
        let address = self.sum(a, b);
        self.make(Inst::new(Lea, size).at(address))
    }

    fn multiply(&mut self, size: u8, args: &[Value]) -> Reg {
        let a = self.reg(args[0]);
        match self.immediate(args[1]) {
            Some(factor @ (2 | 3 | 5 | 9)) => {
                let mut address = Address { index: a, ..Address::based(a, 0) };
                address.memory.shift = (factor - 1).ilog2() as u8;
                self.make(Inst::new(Lea, size).at(address))
            }
            _ => self.arithmetic([Imul, Imul_imm], size, args),
        }
    }

    pub(super) fn zero_extend(&mut self, reg: Reg, bytes: u32) -> Reg {
        match bytes {
            _ if u32::from(self.significant[reg.vreg()]) <= bytes => reg,
            1 => self.unary(Movzx_8, 4, reg),
            2 => self.unary(Movzx_16, 4, reg),
            _ => self.unary(Mov, 4, reg),
        }
    }

    pub(super) fn sign_extend(&mut self, reg: Reg, bytes: u32, size: u8) -> Reg {
        match bytes {
            _ if bytes >= size.into() || u32::from(self.significant[reg.vreg()]) < bytes => reg,
            1 => self.unary(Movsx_8, size, reg),
            2 => self.unary(Movsx_16, size, reg),
            _ => self.unary(Movsxd, 8, reg),
        }
    }

    fn shift_integer(&mut self, op: Op, ty: Type, value: Reg, count: Value) -> Reg {
        let size = size_of(ty);
        let (value, [by_immediate, by_cl, by_any]) = match op {
            Op::Shl => (value, [Shl_imm, Shl, Shlx]),
            Op::ShrU if ty.bytes() < 4 => (self.zero_extend(value, ty.bytes()), [Shr_imm, Shr, Shrx]),
            Op::ShrU => (value, [Shr_imm, Shr, Shrx]),
            _ => (self.sign_extend(value, ty.bytes(), size), [Sar_imm, Sar, Sarx]),
        };
        let most = ty.bits() as i32 - 1;
        if let Some(count) = self.func.constant_of(count) {
            return match count as i32 & most {
                0 => value,
                1 if op == Op::Shl => {
                    self.make(Inst::new(Lea, size).at(Address { index: value, ..Address::based(value, 0) }))
                }
                count => self.unary_imm(by_immediate, size, value, count),
            };
        }
        let count = if ty.bytes() < 4 { self.unary_imm(And_imm, 4, self.reg(count), most) } else { self.reg(count) };
        if self.has(Features::AVX2) {
            return self.binary(by_any, size, count, value);
        }
        let dst = self.new_reg(GENERAL, size);
        let operands = smallvec![Operand::reg_fixed_use(count, RCX)];
        self.push_pinned(Inst::new(by_cl, size).dst(dst).b(value), Pinned { operands, ..Pinned::default() });
        dst
    }

    /// The multiplications and divisions that work on `rdx` and `rax` together.
    fn double_width(&mut self, op: Op, size: u8, a: Reg, b: Reg) -> Reg {
        let (opcode, high) = match op {
            Op::MulHiU => (Mul, None),
            Op::MulHiS => (Imul_wide, None),
            Op::DivU | Op::RemU => (Div, Some(self.integer_constant(0))),
            _ => (Idiv, Some(self.unary_imm(Sar_imm, size, a, i32::from(size) * 8 - 1))),
        };
        let (kept, lost) = if matches!(op, Op::DivS | Op::DivU) { (RAX, RDX) } else { (RDX, RAX) };
        let dst = self.new_reg(GENERAL, size);
        let mut operands = smallvec![Operand::reg_fixed_use(a, RAX), Operand::reg_fixed_def(dst, kept)];
        operands.extend(high.map(|high| Operand::reg_fixed_use(high, RDX)));
        self.push_pinned(Inst::new(opcode, size).b(b), Pinned { operands, clobbers: PRegSet::empty().with(lost) });
        dst
    }

    fn compress_order(&mut self, bits: Reg) -> Reg {
        let table: Vec<u8> = (0..=u8::MAX).flat_map(|bits| semantics::compress_order(bits).to_le_bytes()).collect();
        let table = self.address_of_bytes(&table);
        let mut address = Address { index: self.zero_extend(bits, 1), ..Address::based(table, 0) };
        address.memory.shift = 3;
        self.make(Inst::new(Mov, 8).at(address))
    }

    fn count_zeros(&mut self, op: Op, size: u8, value: Reg) -> Reg {
        if self.has(Features::AVX2) {
            return self.unary(if op == Op::Clz { Lzcnt } else { Tzcnt }, size, value);
        }
        let bits = i32::from(size) * 8;
        let position = self.unary(if op == Op::Clz { Bsr } else { Bsf }, size, value);
        let of_zero = self.integer_constant(if op == Op::Clz { 2 * bits - 1 } else { bits } as u64);
        self.push(Inst::new(Test, size).a(value).b(value));
        let position = self.choose(Condition::EQUAL, size, of_zero, position);
        if op == Op::Clz { self.unary_imm(Xor_imm, size, position, bits - 1) } else { position }
    }

    /// Sets the flags from an integer, and gives the condition that holds when it is not zero.
    pub(super) fn flags(&mut self, value: Value) -> Condition {
        let (op, args) = self.nearby(value);
        let size = self.ty(value).bytes() as u8;
        match op {
            Op::Icmp(cc) => return self.compare_integers(cc, args[0], args[1]),
            Op::Fcmp(cc) if !matches!(cc, FloatCC::Equal | FloatCC::NotEqual) => {
                return self.compare_floats(cc, args[0], args[1]);
            }
            Op::Any | Op::All => return self.test_mask(op, args[0]),
            Op::Xor if self.immediate(args[1]) == Some(1) && self.is_condition(args[0]) => {
                return self.flags(args[0]).inverse();
            }
            Op::And if let Some(imm) = self.immediate(args[1]) => {
                self.push(Inst::new(Test_imm, size).b(self.reg(args[0])).imm(imm));
            }
            Op::And => self.push(Inst::new(Test, size).a(self.reg(args[0])).b(self.reg(args[1]))),
            _ => self.push(Inst::new(Test, size).a(self.reg(value)).b(self.reg(value))),
        }
        Condition::NOT_EQUAL
    }

    fn is_condition(&self, value: Value) -> bool {
        matches!(self.func.op_of(value), Op::Icmp(_) | Op::Fcmp(_) | Op::Any | Op::All)
    }

    fn compare_integers(&mut self, cc: IntCC, a: Value, b: Value) -> Condition {
        let (cc, a, b) = if self.immediate(a).is_some() { (cc.swap_args(), b, a) } else { (cc, a, b) };
        let size = self.ty(a).bytes() as u8;
        let from_memory = matches!(self.nearby(a).0, Op::Load(_));
        let sets_flags = matches!(self.nearby(a).0, Op::And | Op::Any | Op::All | Op::Fcmp(_));
        match self.immediate(b) {
            Some(0) if sets_flags && cc == IntCC::NotEqual => return self.flags(a),
            Some(0) if sets_flags && cc == IntCC::Equal => return self.flags(a).inverse(),
            Some(0) if !from_memory => self.push(Inst::new(Test, size).a(self.reg(a)).b(self.reg(a))),
            Some(imm) => self.push(Inst::new(Cmp_imm, size).b(self.reg(a)).imm(imm)),
            None if from_memory => {
                self.push(Inst::new(Cmp, size).a(self.reg(b)).b(self.reg(a)));
                return condition_of(cc.swap_args());
            }
            None => self.push(Inst::new(Cmp, size).a(self.reg(a)).b(self.reg(b))),
        }
        condition_of(cc)
    }

    /// An unordered comparison sets the zero, parity and carry flags, so equality needs two conditions.
    fn compare_floats(&mut self, cc: FloatCC, a: Value, b: Value) -> Condition {
        let condition = match cc {
            FloatCC::LessThan
            | FloatCC::LessThanOrEqual
            | FloatCC::UnorderedOrGreaterThan
            | FloatCC::UnorderedOrGreaterThanOrEqual => return self.compare_floats(cc.swap_args(), b, a),
            FloatCC::GreaterThan => Condition::ABOVE,
            FloatCC::GreaterThanOrEqual => Condition::ABOVE_OR_EQUAL,
            FloatCC::UnorderedOrLessThan => Condition::BELOW,
            FloatCC::UnorderedOrLessThanOrEqual => Condition::BELOW_OR_EQUAL,
            FloatCC::Equal | FloatCC::UnorderedOrEqual => Condition::EQUAL,
            FloatCC::NotEqual | FloatCC::OrderedNotEqual => Condition::NOT_EQUAL,
            FloatCC::Unordered => Condition::PARITY,
            FloatCC::Ordered => Condition::PARITY.inverse(),
        };
        let opcode = by_float(self.ty(a), [Ucomiss, Ucomisd, Ucomiss, Ucomisd]);
        self.push(Inst::new(opcode, 16).a(self.reg(a)).b(self.reg(b)));
        condition
    }

    fn float_condition(&mut self, cc: FloatCC, a: Value, b: Value) -> Reg {
        let condition = self.compare_floats(cc, a, b);
        let holds = self.set(condition);
        let (parity, combine) = match cc {
            FloatCC::Equal => (Condition::PARITY.inverse(), And),
            FloatCC::NotEqual => (Condition::PARITY, Or),
            _ => return holds,
        };
        let parity = self.set(parity);
        self.binary(combine, 4, holds, parity)
    }

    /// A general register with every bit set if an integer is not zero, and none if it is.
    pub(super) fn all_or_nothing(&mut self, value: Value) -> Reg {
        let condition = self.flags(value);
        let bit = self.set(condition);
        let bit = self.zero_extend(bit, 1);
        self.unary(Neg, 8, bit)
    }
}
