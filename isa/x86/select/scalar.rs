//! Scalar integers, and conditions in the flags.

use super::{NotLegal, Selected, Selector, by_float, operation_size};
use crate::analysis::range::is_condition;
use crate::ir::{CondCode, FloatCC, IntCC, Node, Op, Type, Value, semantics};
use crate::isa::Features;
use crate::isa::x86::body::FixedRegs;
use crate::isa::x86::inst::{Address, Condition, Inst};
use crate::isa::x86::opcodes::Opcode::{self, *};
use crate::isa::x86::registers::{GENERAL, RAX, RDX, Reg};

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
    pub(super) fn integer(&mut self, op: Op, node: Node, ty: Type) -> Selected<Reg> {
        let size = operation_size(ty);
        Ok(match node {
            Node::Add { a, b } => self.add(size, a, b),
            Node::Sub { a, b } => match self.immediate(b).and_then(i32::checked_neg) {
                Some(negated) => self.make(Inst::new(Lea, size).at(Address::based(self.reg(a), negated))),
                None => self.binary(Sub, size, self.reg(a), self.reg(b)),
            },
            Node::Mul { a, b } => self.multiply(size, a, b),
            Node::And { a, b } if let Some(reg) = self.and_idiom(ty, a, b) => reg,
            Node::And { a, b } => match self.func.constant_of(b) {
                Some(0xff) => self.zero_extend(self.reg(a), 1),
                Some(0xffff) => self.zero_extend(self.reg(a), 2),
                Some(0xffff_ffff) => self.zero_extend(self.reg(a), 4),
                _ => self.commutative([And, And_imm], size, a, b),
            },
            Node::Or { a, b } => self.commutative([Or, Or_imm], size, a, b),
            Node::Xor { a, b } => self.commutative([Xor, Xor_imm], size, a, b),
            Node::AndNot { a, b } if self.has(Features::AVX2) => self.binary(Andn, size, self.reg(b), self.reg(a)),
            Node::AndNot { a, b } => {
                let inverted = self.unary(Not, size, self.reg(b));
                self.binary(And, size, inverted, self.reg(a))
            }
            Node::Not { value } => self.unary(Not, size, self.reg(value)),
            Node::Neg { value } => self.unary(Neg, size, self.reg(value)),
            Node::Abs { value } => {
                let value = self.reg(value);
                let negated = self.unary(Neg, size, value);
                self.push(Inst::new(Test, size).a(value).b(value));
                self.conditional_move(Condition::SIGN.inverse(), size, value, negated)
            }
            Node::MinS { a, b } => self.first_if(IntCC::SignedLessThan, a, b),
            Node::MinU { a, b } => self.first_if(IntCC::UnsignedLessThan, a, b),
            Node::MaxS { a, b } => self.first_if(IntCC::SignedGreaterThan, a, b),
            Node::MaxU { a, b } => self.first_if(IntCC::UnsignedGreaterThan, a, b),
            Node::Shl { value, count } | Node::ShrU { value, count } | Node::ShrS { value, count } => {
                self.shift_integer(op, ty, self.reg(value), count)
            }
            Node::MulHiS { a, b } | Node::MulHiU { a, b } if ty.bytes() >= 4 => {
                self.double_width(op, size, self.reg(a), self.reg(b))
            }
            Node::DivS { dividend, divisor }
            | Node::DivU { dividend, divisor }
            | Node::RemS { dividend, divisor }
            | Node::RemU { dividend, divisor }
                if ty.bytes() >= 4 =>
            {
                self.double_width(op, size, self.reg(dividend), self.reg(divisor))
            }
            Node::Rotl { value, count } => self.rotate_integer(ty, self.reg(value), count),
            Node::Bswap { value } => self.unary(Bswap, size, self.reg(value)),
            Node::Popcnt { value } => self.unary(Popcnt, size, self.reg(value)),
            Node::CompressOrder { value } => self.compress_order(self.reg(value)),
            Node::Clz { value } | Node::Ctz { value } => self.count_zeros(op, size, self.reg(value)),
            Node::Select { condition, taken, other } => {
                let condition = self.test_nonzero(condition);
                self.conditional_move(condition, size, self.reg(taken), self.reg(other))
            }
            Node::Icmp { cc, a, b } => {
                let condition = self.compare_integers(cc, a, b);
                self.set(condition)
            }
            Node::Fcmp { cc, a, b } => self.float_condition(cc, a, b),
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

    /// The first operand if a comparison of the two holds, and otherwise the second.
    fn first_if(&mut self, cc: IntCC, a: Value, b: Value) -> Reg {
        let condition = self.compare_integers(cc, a, b);
        self.conditional_move(condition, operation_size(self.ty(a)), self.reg(a), self.reg(b))
    }

    /// An operation that commutes, and that has a form with an immediate.
    fn commutative(&mut self, [with_register, with_immediate]: [Opcode; 2], size: u8, a: Value, b: Value) -> Reg {
        match (self.immediate(a), self.immediate(b)) {
            (_, Some(constant)) => self.unary_imm(with_immediate, size, self.reg(a), constant),
            (Some(constant), _) => self.unary_imm(with_immediate, size, self.reg(b), constant),
            _ => self.binary(with_register, size, self.reg(a), self.reg(b)),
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

    fn multiply(&mut self, size: u8, a: Value, b: Value) -> Reg {
        match self.immediate(b) {
            Some(factor @ (2 | 3 | 5 | 9)) => self.add_to_shifted_self(size, self.reg(a), (factor - 1).ilog2() as u8),
            _ => self.commutative([Imul, Imul_imm], size, a, b),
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
        self.by_count_in_cl(by_cl, size, value, count)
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
        let size = self.ty(value).bytes() as u8;
        match self.local_node(value) {
            Node::Icmp { cc, a, b } => return self.compare_integers(cc, a, b),
            Node::Fcmp { cc, a, b } if !matches!(cc, FloatCC::Equal | FloatCC::NotEqual) => {
                return self.compare_floats(cc, a, b);
            }
            Node::Any { mask } => return self.test_mask(Op::Any, mask),
            Node::All { mask } => return self.test_mask(Op::All, mask),
            // This is how a condition is negated.
            Node::Xor { a, b } if self.immediate(b) == Some(1) && is_condition(self.func, a) => {
                return self.test_nonzero(a).inverse();
            }
            Node::And { a, b } if let Some(is_set) = self.test_bit(a, b) => return is_set,
            Node::And { a, b } if let Some(bits) = self.immediate(b) => {
                self.push(Inst::new(Test_imm, size).b(self.reg(a)).imm(bits));
            }
            // Testing the operands of an idiom would bring back the instruction that it saves.
            Node::And { a, b }
                if ![a, b].iter().any(|&operand| matches!(self.local_node(operand), Node::Add { .. })) =>
            {
                self.push(Inst::new(Test, size).a(self.reg(a)).b(self.reg(b)))
            }
            _ => self.push(Inst::new(Test, size).a(self.reg(value)).b(self.reg(value))),
        }
        Condition::NOT_EQUAL
    }

    /// Sets the flags, and gives the condition under which the comparison holds.
    fn compare_integers(&mut self, cc: IntCC, a: Value, b: Value) -> Condition {
        let (cc, a, b) = if self.immediate(a).is_some() { (cc.swap_args(), b, a) } else { (cc, a, b) };
        let size = self.ty(a).bytes() as u8;
        // A load can be folded only into the operand `B`.
        let from_memory = self.is_local_load(a);
        let sets_flags =
            matches!(self.local_node(a), Node::And { .. } | Node::Any { .. } | Node::All { .. } | Node::Fcmp { .. });
        match self.immediate(b) {
            Some(0) if sets_flags && cc == IntCC::NotEqual => return self.test_nonzero(a),
            Some(0) if sets_flags && cc == IntCC::Equal => return self.test_nonzero(a).inverse(),
            Some(0) if !from_memory => self.push(Inst::new(Test, size).a(self.reg(a)).b(self.reg(a))),
            Some(constant) => self.push(Inst::new(Cmp_imm, size).b(self.reg(a)).imm(constant)),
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
