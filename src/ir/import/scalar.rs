//! The instructions of ordinary scalar code that take several operations: those that may trap, those that report an
//! overflow, and some on bits.

use super::Built;
use super::reader::{Reader, named};
use crate::ir::semantics::from_f64;
use crate::ir::types::{F32, I8, I64};
use crate::ir::{Conv, FloatCC, IntCC, Op, Type, TypeExt, Value, Values};
use crate::source::Trap;
use cranelift_codegen::ir::Opcode;
use smallvec::smallvec;

impl Reader<'_> {
    /// Ends the current block with a failure.
    pub(super) fn fail(&mut self, trap: Trap) {
        let no_message = self.b.constant(I64, 0);
        self.b.effect(Op::Fail(trap.number()), &[no_message]);
        self.b.effect(Op::Trap, &[]);
    }

    /// Fails if an integer is not zero, or if it is, and otherwise goes on in a new block.
    pub(super) fn fail_when(&mut self, condition: Value, holds: bool, trap: Trap) {
        let (rest, failure) = (self.new_block(), self.b.func.add_block());
        self.b.func.set_cold(failure);
        let (taken, other) = if holds { (failure, rest) } else { (rest, failure) };
        self.b.brif(condition, (taken, &[]), (other, &[]));
        self.go_to(failure);
        self.fail(trap);
        self.go_to(rest);
    }

    fn binary(&mut self, op: Op, a: Value, b: Value) -> Built {
        self.op(op, self.b.ty(a), &[a, b])
    }

    fn icmp(&mut self, cc: IntCC, a: Value, b: Value) -> Built {
        self.op(Op::Icmp(cc), I8, &[a, b])
    }

    /// Builds an instruction that has one scalar result, if it is one of this file's.
    pub(super) fn scalar_expression(&mut self, opcode: Opcode, ty: Type, args: &[Value]) -> Built<Option<Value>> {
        let rules = self.importer.rules;
        Ok(Some(match (opcode, args) {
            (Opcode::Sdiv | Opcode::Udiv | Opcode::Srem | Opcode::Urem, &[a, b]) if rules.checks_divisions => {
                self.checked_division(opcode, a, b)?
            }
            (Opcode::FcvtToSint | Opcode::FcvtToUint, &[float]) => self.checked_conversion(opcode, ty, float)?,
            (Opcode::Fma, _) if rules.calls_fma => {
                let callee = self.importer.symbol_named(if ty == F32 { "fmaf" } else { "fma" }.into());
                self.op(Op::Call(callee, Conv::C), ty, args)?
            }
            (Opcode::Bitrev, &[value]) => self.reverse_bits(value)?,
            (Opcode::Cls, &[value]) => {
                let signs = self.with_constant(Op::ShrS, value, u64::from(ty.bits()) - 1)?;
                let magnitude = self.binary(Op::Xor, value, signs)?;
                let zeros = self.op(Op::Clz, ty, &[magnitude])?;
                self.with_constant(Op::Sub, zeros, 1)?
            }
            _ => return Ok(None),
        }))
    }

    fn checked_division(&mut self, opcode: Opcode, dividend: Value, mut divisor: Value) -> Built {
        let (ty, known) = (self.b.ty(dividend), self.b.func.constant_of(divisor));
        if known.is_none_or(|bits| bits == 0) {
            self.fail_when(divisor, false, Trap::DivisionByZero);
        }
        if matches!(opcode, Opcode::Sdiv | Opcode::Srem) && known.is_none_or(|bits| bits == ty.lane_ones()) {
            let negates = self.compare(IntCC::Equal, divisor, u64::MAX)?;
            if opcode == Opcode::Sdiv {
                let is_least = self.compare(IntCC::Equal, dividend, 1 << (ty.bits() - 1))?;
                let overflows = self.binary(Op::And, negates, is_least)?;
                self.fail_when(overflows, true, Trap::Overflow);
            } else {
                // Any remainder by -1 is 0, as it is by 1, and the latter cannot overflow.
                let one = self.b.constant(ty, 1);
                divisor = self.op(Op::Select, ty, &[negates, one, divisor])?;
            }
        }
        self.binary(Op::from_opcode(opcode).expect("each division is an operation"), dividend, divisor)
    }

    fn checked_conversion(&mut self, opcode: Opcode, ty: Type, float: Value) -> Built {
        let is_nan = self.op(Op::Fcmp(FloatCC::Unordered), I8, &[float, float])?;
        self.fail_when(is_nan, true, Trap::BadConversion);

        let (float_type, count) = (self.b.ty(float), 2f64.powi(ty.bits() as i32));
        let (op, least, end) =
            if opcode == Opcode::FcvtToSint { (Op::ToS, -count / 2.0, count / 2.0) } else { (Op::ToU, 0.0, count) };
        // A number fits if it is above `least - 1`. Where that rounds to `least`, no float lies between the two.
        let (lower, end) = (from_f64(float_type, least - 1.0), from_f64(float_type, end));
        let is_exact = lower != from_f64(float_type, least);
        let below = if is_exact { FloatCC::LessThanOrEqual } else { FloatCC::LessThan };
        let [lower, end] = [lower, end].map(|bits| self.b.constant(float_type, bits));
        let too_small = self.op(Op::Fcmp(below), I8, &[float, lower])?;
        let too_large = self.op(Op::Fcmp(FloatCC::GreaterThanOrEqual), I8, &[float, end])?;
        let overflows = self.binary(Op::Or, too_small, too_large)?;
        self.fail_when(overflows, true, Trap::Overflow);
        self.op(op, ty, &[float])
    }

    /// Swaps neighbouring bits, then pairs, then the halves of each byte, and then the bytes.
    fn reverse_bits(&mut self, mut value: Value) -> Built {
        for (distance, low_bits) in [(1, 0x5555_5555_5555_5555), (2, 0x3333_3333_3333_3333), (4, 0x0f0f_0f0f_0f0f_0f0f)]
        {
            let low = self.with_constant(Op::And, value, low_bits)?;
            let raised = self.with_constant(Op::Shl, low, distance)?;
            let shifted = self.with_constant(Op::ShrU, value, distance)?;
            let lowered = self.with_constant(Op::And, shifted, low_bits)?;
            value = self.binary(Op::Or, raised, lowered)?;
        }
        self.reverse_bytes(value)
    }

    /// Of an integer or a float.
    pub(super) fn reverse_bytes(&mut self, value: Value) -> Built {
        let ty = self.b.ty(value);
        if ty.is_vector() {
            return Err("is big-endian, which is not supported for vectors".into());
        }
        if ty == I8 {
            return Ok(value);
        }
        let integer = self.b.bitcast(ty.as_int(), value);
        let reversed = self.op(Op::Bswap, ty.as_int(), &[integer])?;
        Ok(self.b.bitcast(ty, reversed))
    }

    /// An instruction that gives a result and whether it has overflowed. Gives `None` for any other.
    pub(super) fn with_overflow(&mut self, opcode: Opcode, args: &[Value]) -> Built<Option<Values>> {
        let (op, is_signed) = match opcode {
            Opcode::UaddOverflow | Opcode::UaddOverflowCin | Opcode::UaddOverflowTrap => (Op::Add, false),
            Opcode::SaddOverflow | Opcode::SaddOverflowCin => (Op::Add, true),
            Opcode::UsubOverflow | Opcode::UsubOverflowBin => (Op::Sub, false),
            Opcode::SsubOverflow | Opcode::SsubOverflowBin => (Op::Sub, true),
            Opcode::UmulOverflow => (Op::Mul, false),
            Opcode::SmulOverflow => (Op::Mul, true),
            _ => return Ok(None),
        };
        let (operands, carry) = if let [a, b, carry] = *args { ([a, b], Some(carry)) } else { (named(args)?, None) };
        let (result, overflows) = self.overflowing(op, is_signed, operands)?;
        let Some(carry) = carry else { return Ok(Some(smallvec![result, overflows])) };

        let is_set = self.compare(IntCC::NotEqual, carry, 0)?;
        let carry = self.b.resize(Op::ExtU, self.b.ty(result), is_set);
        let (result, overflows_again) = self.overflowing(op, is_signed, [result, carry])?;
        // A second signed overflow takes back the first, and an unsigned one cannot happen twice.
        Ok(Some(smallvec![result, self.binary(Op::Xor, overflows, overflows_again)?]))
    }

    fn overflowing(&mut self, op: Op, is_signed: bool, [a, b]: [Value; 2]) -> Built<(Value, Value)> {
        let result = self.binary(op, a, b)?;
        let overflows = match (op, is_signed) {
            (Op::Add, false) => self.icmp(IntCC::UnsignedLessThan, result, a)?,
            (Op::Sub, false) => self.icmp(IntCC::UnsignedLessThan, a, b)?,
            (Op::Mul, false) => {
                let high = self.binary(Op::MulHiU, a, b)?;
                self.compare(IntCC::NotEqual, high, 0)?
            }
            (Op::Mul, true) => {
                let high = self.binary(Op::MulHiS, a, b)?;
                let signs = self.with_constant(Op::ShrS, result, u64::from(self.b.ty(a).bits()) - 1)?;
                self.icmp(IntCC::NotEqual, high, signs)?
            }
            // The result has left the sign of `a`, although `b` could only move it away from zero.
            _ => {
                let changed = self.binary(Op::Xor, a, result)?;
                let moved_away = self.binary(Op::Xor, b, if op == Op::Add { result } else { a })?;
                let both = self.binary(Op::And, changed, moved_away)?;
                self.compare(IntCC::SignedLessThan, both, 0)?
            }
        };
        Ok((result, overflows))
    }
}
