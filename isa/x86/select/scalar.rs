//! Scalar integers, and conditions in the flags.

use super::{NotLegal, Selected, Selector, by_float, operation_size};
use crate::ir::{CondCode, FloatCC, IntCC, Op, Type, Value, semantics};
use crate::isa::Features;
use crate::isa::x86::body::FixedRegs;
use crate::isa::x86::inst::{Address, Condition, Inst};
use crate::isa::x86::opcodes::Opcode::{self, *};
use crate::isa::x86::registers::{GENERAL, RAX, RCX, RDX, Reg};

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
    /// A value as an immediate, if it is a constant that fits one.
    pub(super) fn immediate(&self, value: Value) -> Option<i32> {
        self.func.signed_constant_of(value)?.try_into().ok()
    }

    /// A lane-wise operation whose result is a scalar integer.
    pub(super) fn integer(&mut self, op: Op, ty: Type, args: &[Value]) -> Selected<Reg> {
        let size = operation_size(ty);
        let a = self.reg(args[0]);
        Ok(match op {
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
                _ => self.commutative([And, And_imm], size, args),
            },
            Op::Or => self.commutative([Or, Or_imm], size, args),
            Op::Xor => self.commutative([Xor, Xor_imm], size, args),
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
                self.conditional_move(Condition::SIGN.inverse(), size, a, negated)
            }
            Op::MinS | Op::MinU | Op::MaxS | Op::MaxU => {
                let cc = match op {
                    Op::MinS => IntCC::SignedLessThan,
                    Op::MinU => IntCC::UnsignedLessThan,
                    Op::MaxS => IntCC::SignedGreaterThan,
                    _ => IntCC::UnsignedGreaterThan,
                };
                let condition = self.compare_integers(cc, args[0], args[1]);
                self.conditional_move(condition, size, a, self.reg(args[1]))
            }
            Op::Shl | Op::ShrU | Op::ShrS => self.shift_integer(op, ty, a, args[1]),
            Op::MulHiS | Op::MulHiU | Op::DivS | Op::DivU | Op::RemS | Op::RemU if ty.bytes() >= 4 => {
                self.double_width(op, size, a, self.reg(args[1]))
            }
            Op::Popcnt => self.unary(Popcnt, size, a),
            Op::CompressOrder => self.compress_order(a),
            Op::Clz | Op::Ctz => self.count_zeros(op, size, a),
            Op::Select => {
                let condition = self.test_nonzero(args[0]);
                self.conditional_move(condition, size, self.reg(args[1]), self.reg(args[2]))
            }
            Op::Icmp(cc) => {
                let condition = self.compare_integers(cc, args[0], args[1]);
                self.set(condition)
            }
            Op::Fcmp(cc) => self.float_condition(cc, args[0], args[1]),
            _ => return Err(NotLegal),
        })
    }

    /// A byte that is 1 if a condition holds, and otherwise 0.
    pub(super) fn set(&mut self, condition: Condition) -> Reg {
        self.make(Inst::new(Set, 4).when(condition))
    }

    fn conditional_move(&mut self, condition: Condition, size: u8, then: Reg, otherwise: Reg) -> Reg {
        self.make(Inst::new(Cmov, size).a(otherwise).b(then).when(condition))
    }

    /// An operation that commutes, and that has a form with an immediate.
    fn commutative(&mut self, [with_register, with_immediate]: [Opcode; 2], size: u8, args: &[Value]) -> Reg {
        match (self.immediate(args[0]), self.immediate(args[1])) {
            (_, Some(imm)) => self.unary_imm(with_immediate, size, self.reg(args[0]), imm),
            (Some(imm), _) => self.unary_imm(with_immediate, size, self.reg(args[1]), imm),
            _ => self.binary(with_register, size, self.reg(args[0]), self.reg(args[1])),
        }
    }

    /// A sum is a `lea`, which overwrites no operand. The assembler makes it an `add` where it would anyway. But only
    /// an `add` can have a load folded into it.
    fn add(&mut self, size: u8, a: Value, b: Value) -> Reg {
        let has_load = self.is_local_load(a) || self.is_local_load(b);
        let has_constant = self.body.is_constant(self.reg(a)) || self.body.is_constant(self.reg(b));
        if has_load && !has_constant {
            return self.binary(Add, size, self.reg(a), self.reg(b));
        }
        self.make(Inst::new(Lea, size).at(self.sum_as_address(a, b)))
    }

    fn multiply(&mut self, size: u8, args: &[Value]) -> Reg {
        match self.immediate(args[1]) {
            Some(factor @ (2 | 3 | 5 | 9)) => {
                self.add_to_shifted_self(size, self.reg(args[0]), (factor - 1).ilog2() as u8)
            }
            _ => self.commutative([Imul, Imul_imm], size, args),
        }
    }

    /// `value + (value << shift)`, in one `lea`.
    fn add_to_shifted_self(&mut self, size: u8, value: Reg, shift: u8) -> Reg {
        self.make(Inst::new(Lea, size).at(Address::based(value, 0).indexed(value, shift)))
    }

    /// Clears all but so many low bytes, unless they are known to be clear.
    pub(super) fn zero_extend(&mut self, reg: Reg, bytes: u32) -> Reg {
        match bytes {
            _ if u32::from(self.significant_bytes[reg.vreg()]) <= bytes => reg,
            1 => self.unary(Movzx_8, 4, reg),
            2 => self.unary(Movzx_16, 4, reg),
            _ => self.unary(Mov, 4, reg),
        }
    }

    /// Extends so many low bytes to `size`. If the highest of them is known to be zero, there is nothing to do.
    pub(super) fn sign_extend(&mut self, reg: Reg, bytes: u32, size: u8) -> Reg {
        match bytes {
            _ if bytes >= size.into() || u32::from(self.significant_bytes[reg.vreg()]) < bytes => reg,
            1 => self.unary(Movsx_8, size, reg),
            2 => self.unary(Movsx_16, size, reg),
            _ => self.unary(Movsxd, 8, reg),
        }
    }

    fn shift_integer(&mut self, op: Op, ty: Type, value: Reg, count: Value) -> Reg {
        let size = operation_size(ty);
        let (value, [by_immediate, by_cl, by_any_register]) = match op {
            Op::Shl => (value, [Shl_imm, Shl, Shlx]),
            Op::ShrU if ty.bytes() < 4 => (self.zero_extend(value, ty.bytes()), [Shr_imm, Shr, Shrx]),
            Op::ShrU => (value, [Shr_imm, Shr, Shrx]),
            _ => (self.sign_extend(value, ty.bytes(), size), [Sar_imm, Sar, Sarx]),
        };
        // A count is taken modulo the type's bits. The processor does that itself, but only for 32 and 64.
        let count_mask = ty.bits() as i32 - 1;
        if let Some(count) = self.func.constant_of(count) {
            return match count as i32 & count_mask {
                0 => value,
                1 if op == Op::Shl => self.add_to_shifted_self(size, value, 0),
                count => self.unary_imm(by_immediate, size, value, count),
            };
        }
        let count =
            if ty.bytes() < 4 { self.unary_imm(And_imm, 4, self.reg(count), count_mask) } else { self.reg(count) };
        if self.has(Features::AVX2) {
            return self.binary(by_any_register, size, count, value);
        }
        let dst = self.new_reg(GENERAL, size);
        let mut fixed = FixedRegs::default();
        fixed.add_use(count, RCX);
        self.push_with_fixed(Inst::new(by_cl, size).dst(dst).b(value), fixed);
        dst
    }

    /// The multiplications and divisions that work on `rdx` and `rax` together. They leave the high half of a product,
    /// or a remainder, in `rdx`.
    fn double_width(&mut self, op: Op, size: u8, a: Reg, b: Reg) -> Reg {
        let (opcode, high_half_of_dividend) = match op {
            Op::MulHiU => (Mul, None),
            Op::MulHiS => (Imul_wide, None),
            Op::DivU | Op::RemU => (Div, Some(self.integer_constant(0))),
            _ => (Idiv, Some(self.unary_imm(Sar_imm, size, a, i32::from(size) * 8 - 1))),
        };
        let (wanted, unwanted) = if matches!(op, Op::DivS | Op::DivU) { (RAX, RDX) } else { (RDX, RAX) };
        let dst = self.new_reg(GENERAL, size);
        let mut fixed = FixedRegs::default();
        fixed.add_use(a, RAX);
        if let Some(high_half) = high_half_of_dividend {
            fixed.add_use(high_half, RDX);
        }
        fixed.add_def(dst, wanted);
        fixed.clobbers.add(unwanted);
        self.push_with_fixed(Inst::new(opcode, size).b(b), fixed);
        dst
    }

    /// Looks the answer up in a table of all 256.
    fn compress_order(&mut self, bits: Reg) -> Reg {
        let table: Vec<u8> = (0..=u8::MAX).flat_map(|bits| semantics::compress_order(bits).to_le_bytes()).collect();
        let table = self.address_of_bytes(&table);
        let index = self.zero_extend(bits, 1);
        self.make(Inst::new(Mov, 8).at(Address::based(table, 0).indexed(index, 3)))
    }

    fn count_zeros(&mut self, op: Op, size: u8, value: Reg) -> Reg {
        if self.has(Features::AVX2) {
            return self.unary(if op == Op::Clz { Lzcnt } else { Tzcnt }, size, value);
        }
        // `bsf` and `bsr` give the position of the lowest or the highest set bit, and nothing for zero. The number of
        // leading zeros is `position ^ (bits - 1)`, so for zero the position is set to what makes that `bits`.
        let bits = i32::from(size) * 8;
        let position = self.unary(if op == Op::Clz { Bsr } else { Bsf }, size, value);
        let of_zero = self.integer_constant(if op == Op::Clz { 2 * bits - 1 } else { bits } as u64);
        self.push(Inst::new(Test, size).a(value).b(value));
        let position = self.conditional_move(Condition::EQUAL, size, of_zero, position);
        if op == Op::Clz { self.unary_imm(Xor_imm, size, position, bits - 1) } else { position }
    }

    /// Sets the flags from an integer, and gives the condition that holds when it is not zero.
    pub(super) fn test_nonzero(&mut self, value: Value) -> Condition {
        let (op, args) = self.local_definition(value);
        let size = self.ty(value).bytes() as u8;
        match op {
            Op::Icmp(cc) => return self.compare_integers(cc, args[0], args[1]),
            Op::Fcmp(cc) if !matches!(cc, FloatCC::Equal | FloatCC::NotEqual) => {
                return self.compare_floats(cc, args[0], args[1]);
            }
            Op::Any | Op::All => return self.test_mask(op, args[0]),
            // This is how a condition is negated.
            Op::Xor if self.immediate(args[1]) == Some(1) && self.is_condition(args[0]) => {
                return self.test_nonzero(args[0]).inverse();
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

    /// Sets the flags, and gives the condition under which the comparison holds.
    fn compare_integers(&mut self, cc: IntCC, a: Value, b: Value) -> Condition {
        let (cc, a, b) = if self.immediate(a).is_some() { (cc.swap_args(), b, a) } else { (cc, a, b) };
        let size = self.ty(a).bytes() as u8;
        // A load can be folded only into the operand `B`.
        let from_memory = self.is_local_load(a);
        let sets_flags = matches!(self.local_definition(a).0, Op::And | Op::Any | Op::All | Op::Fcmp(_));
        match self.immediate(b) {
            Some(0) if sets_flags && cc == IntCC::NotEqual => return self.test_nonzero(a),
            Some(0) if sets_flags && cc == IntCC::Equal => return self.test_nonzero(a).inverse(),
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

    /// Sets the flags, and gives the condition under which the comparison holds.
    ///
    /// A NaN sets the zero, parity and carry flags, and so looks both "equal" and "below". Swapping the operands gets
    /// round the latter. For `Equal` and `NotEqual`, the caller must test the parity too.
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

    /// A comparison of floats, as a byte that is 0 or 1.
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
        let condition = self.test_nonzero(value);
        let bit = self.set(condition);
        let bit = self.zero_extend(bit, 1);
        self.unary(Neg, 8, bit)
    }
}
