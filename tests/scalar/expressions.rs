//! Random expressions. One that `is_uniform` uses nothing that differs between rows, unless control flow has made it so.

use crate::generate::{Generator, INTEGERS, RECORD_BYTES, TABLE_BYTES, TYPES};
use lanelift::cranelift::codegen::ir::condcodes::{FloatCC, IntCC};
use lanelift::cranelift::codegen::ir::types::{F32, F64, I8, I16, I32, I64};
use lanelift::cranelift::codegen::ir::{
    Endianness, InstBuilder, InstBuilderBase, MemFlagsData, Opcode, TrapCode, Type, Value,
};

const FLOATS: [f64; 12] =
    [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -3.75, 1e10, 2147483648.0, -2147483648.5, f64::INFINITY, 1e-40];

impl Generator<'_> {
    fn ty(&self, value: Value) -> Type {
        self.b.func.dfg.value_type(value)
    }

    fn unary(&mut self, opcode: Opcode, ty: Type, operand: Value) -> Value {
        let (inst, dfg) = self.b.ins().Unary(opcode, ty, operand);
        dfg.first_result(inst)
    }

    /// Of an instruction with two results, this gives either.
    fn binary(&mut self, opcode: Opcode, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        let (inst, _) = self.b.ins().Binary(opcode, ty, a, b);
        let results = self.b.ins().data_flow_graph().inst_results(inst).to_vec();
        let chosen = self.pick(&results);
        self.resize(chosen, ty)
    }

    pub fn constant(&mut self, ty: Type) -> Value {
        let float = self.pick(&FLOATS);
        let integer = match self.rng.u8(..8) {
            0 => self.rng.i64(..),
            1 => 1 << (ty.bits() - 1),
            2 => 1 << self.rng.u32(..ty.bits()),
            _ => self.rng.i64(-2..10),
        };
        match ty {
            F32 => self.b.ins().f32const(float as f32),
            F64 => self.b.ins().f64const(float),
            _ => self.b.ins().iconst(ty, integer & (u64::MAX >> (64 - ty.bits())) as i64),
        }
    }

    /// Cranelift does not say which NaN an instruction gives, so none may show its bits.
    pub fn without_nan(&mut self, value: Value) -> Value {
        if !self.ty(value).is_float() {
            return value;
        }
        let (is_nan, other) = (self.b.ins().fcmp(FloatCC::Unordered, value, value), self.constant(self.ty(value)));
        self.b.ins().select(is_nan, other, value)
    }

    /// An integer in another width. A float is left as it is.
    fn resize(&mut self, value: Value, ty: Type) -> Value {
        match self.ty(value).bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Less if self.rng.bool() => self.b.ins().uextend(ty, value),
            std::cmp::Ordering::Less => self.b.ins().sextend(ty, value),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.b.ins().ireduce(ty, value),
        }
    }

    pub fn bits_of(&mut self, value: Value, ty: Type) -> Value {
        let (from, number) = (self.ty(value), self.without_nan(value));
        let integer =
            if from.is_float() { self.b.ins().bitcast(from.as_int(), MemFlagsData::new(), number) } else { value };
        self.resize(integer, ty)
    }

    fn convert(&mut self, value: Value, ty: Type) -> Value {
        let from = self.ty(value);
        match (from.is_float(), ty.is_float()) {
            _ if from == ty => value,
            (true, true) => self.unary(if ty == F64 { Opcode::Fpromote } else { Opcode::Fdemote }, ty, value),
            (false, true) => {
                let opcode = self.pick(&[Opcode::FcvtFromSint, Opcode::FcvtFromUint]);
                self.unary(opcode, ty, value)
            }
            (true, false) if !self.one_in(4) => {
                let opcodes = [Opcode::FcvtToSintSat, Opcode::FcvtToUintSat, Opcode::FcvtToSint, Opcode::FcvtToUint];
                let count = if self.may_trap && self.one_in(3) { 4 } else { 2 };
                let opcode = self.pick(&opcodes[..count]);
                let integer = self.unary(opcode, if ty == I64 { I64 } else { I32 }, value);
                self.resize(integer, ty)
            }
            _ => self.bits_of(value, ty),
        }
    }

    pub fn expression(&mut self, ty: Type, is_uniform: bool, depth: u32) -> Value {
        match self.rng.u8(..if depth == 0 { 4 } else { 16 }) {
            0 => self.constant(ty),
            1..4 => self.variable(ty, is_uniform),
            4 | 5 => self.load(ty, is_uniform, depth - 1),
            6 => {
                let condition = self.condition(is_uniform, depth - 1);
                let [a, b] = [(); 2].map(|()| self.expression(ty, is_uniform, depth - 1));
                self.b.ins().select(condition, a, b)
            }
            7 => {
                let from = self.pick(&TYPES);
                let value = if self.rng.bool() {
                    self.condition(is_uniform, 0)
                } else {
                    self.expression(from, is_uniform, depth - 1)
                };
                self.convert(value, ty)
            }
            _ => {
                let [a, b] = [(); 2].map(|()| self.expression(ty, is_uniform, depth - 1));
                if ty.is_float() { self.float_arithmetic(a, b) } else { self.integer_arithmetic(a, b) }
            }
        }
    }

    fn variable(&mut self, ty: Type, is_uniform: bool) -> Value {
        let mut choices = self.variables.clone();
        choices.retain(|&(_, _, own_is_uniform)| own_is_uniform || !is_uniform);
        if choices.iter().any(|choice| choice.1 == ty) && !self.one_in(4) {
            choices.retain(|choice| choice.1 == ty);
        }
        let (variable, ..) = self.pick(&choices);
        let value = self.b.use_var(variable);
        self.convert(value, ty)
    }

    fn integer_arithmetic(&mut self, a: Value, b: Value) -> Value {
        use Opcode::*;
        let ty = self.ty(a);
        match self.rng.u8(..16) {
            0 => {
                let opcode = self.pick(&[Ineg, Iabs, Bnot, Clz, Ctz, Cls, Popcnt, Bitrev, Bmask, Bswap]);
                self.unary(if opcode == Bswap && ty == I8 { Bnot } else { opcode }, ty, a)
            }
            1 | 2 => {
                let (opcode, count_type) = (self.pick(&[Ishl, Ushr, Sshr, Rotl, Rotr]), self.pick(&INTEGERS));
                let count = self.resize(b, count_type);
                self.binary(opcode, a, count)
            }
            3 => {
                let opcode = self.pick(&[Sdiv, Udiv, Srem, Urem]);
                if self.may_trap && self.rng.bool() {
                    return self.binary(opcode, a, b);
                }
                let positive = self.b.ins().ushr_imm_u(b, 1);
                let divisor = self.b.ins().bor_imm_u(positive, 1);
                self.binary(opcode, a, divisor)
            }
            4 => {
                let opcode =
                    self.pick(&[UaddOverflow, SaddOverflow, UsubOverflow, SsubOverflow, UmulOverflow, SmulOverflow]);
                self.binary(opcode, a, b)
            }
            5 if self.may_trap && ty.bits() >= 32 => self.b.ins().uadd_overflow_trap(a, b, TrapCode::unwrap_user(9)),
            6 => {
                let bits = self.constant(ty);
                self.b.ins().bitselect(bits, a, b)
            }
            7 => {
                let opcode = self.pick(&[Smin, Smax, Umin, Umax, Umulhi, Smulhi]);
                self.binary(opcode, a, b)
            }
            _ => {
                let opcode = self.pick(&[Iadd, Iadd, Isub, Imul, Band, Bor, Bxor]);
                self.binary(opcode, a, b)
            }
        }
    }

    fn float_arithmetic(&mut self, a: Value, b: Value) -> Value {
        use Opcode::*;
        match self.rng.u8(..12) {
            0 | 1 => {
                let opcode = self.pick(&[Fneg, Fabs, Sqrt, Ceil, Floor, Trunc, Nearest]);
                self.unary(opcode, self.ty(a), a)
            }
            2 => {
                let sign = self.without_nan(b);
                self.b.ins().fcopysign(a, sign)
            }
            3 => self.b.ins().fma(a, b, a),
            _ => {
                let opcode = self.pick(&[Fadd, Fadd, Fsub, Fmul, Fmul, Fdiv, Fmin, Fmax]);
                self.binary(opcode, a, b)
            }
        }
    }

    /// An integer to branch on, which is mostly a comparison.
    pub fn condition(&mut self, is_uniform: bool, depth: u32) -> Value {
        let ty = self.pick(&TYPES);
        if depth > 0 && self.one_in(4) {
            let [a, b] = [(); 2].map(|()| self.condition(is_uniform, 0));
            let (b, opcode) = (self.resize(b, self.ty(a)), self.pick(&[Opcode::Band, Opcode::Bor, Opcode::Bxor]));
            return self.binary(opcode, a, b);
        }
        let (a, b) = (self.variable(ty, is_uniform), self.expression(ty, is_uniform, depth));
        if ty.is_float() {
            let cc = self.pick(FloatCC::all());
            return self.b.ins().fcmp(cc, a, b);
        }
        if self.one_in(3) {
            let (sum, bits) = (self.b.ins().iadd(a, b), self.pick(&[1, 2, 3]));
            return self.b.ins().band_imm_u(sum, bits);
        }
        let cc = self.pick(IntCC::all());
        self.b.ins().icmp(cc, a, b)
    }

    /// The address of an element of this type in memory of so many bytes, as a value and a constant.
    pub fn element(&mut self, start: Value, bytes: usize, ty: Type, is_uniform: bool, depth: u32) -> (Value, i32) {
        let count = bytes as u32 / ty.bytes();
        if self.one_in(3) {
            return (start, (self.rng.u32(..count) * ty.bytes()) as i32);
        }
        let index_type = self.pick(&[I16, I32, I64]);
        let index = self.expression(index_type, is_uniform, depth);
        let index = self.b.ins().band_imm_u(index, i64::from(count / 2 - 1));
        let index = self.resize(index, I64);
        let offset = self.b.ins().imul_imm_u(index, i64::from(ty.bytes()));
        let address = if self.rng.bool() { self.b.ins().iadd(start, offset) } else { self.b.ins().iadd(offset, start) };
        (address, (self.rng.u32(..=count / 2) * ty.bytes()) as i32)
    }

    /// One of the row's own places, with the type to access it as.
    pub fn own_place(&mut self, depth: u32) -> (Value, i32, Type) {
        let ((start, only_type), any_type, is_uniform) =
            (self.pick(&self.records.clone()), self.pick(&TYPES), self.rng.bool());
        let ty = only_type.unwrap_or(any_type);
        let (address, offset) = self.element(start, RECORD_BYTES, ty, is_uniform, depth);
        (address, offset, ty)
    }

    fn flags(&mut self, ty: Type) -> MemFlagsData {
        // Cranelift's back end for x86 ignores the byte order, so a big-endian access cannot be compared here.
        let flags = if self.rng.bool() { MemFlagsData::trusted() } else { MemFlagsData::new() };
        if ty.is_int() && self.one_in(8) { flags.with_endianness(Endianness::Little) } else { flags }
    }

    fn load(&mut self, ty: Type, is_uniform: bool, depth: u32) -> Value {
        let table = self.pick(&self.tables.clone());
        let (address, offset, stored) = match (self.rng.u8(..3), self.shared_and_index) {
            (0, _) if !is_uniform => self.own_place(depth),
            (1, Some((_, index))) if !is_uniform => {
                let stride = self.pick(&[ty.bytes(), ty.bytes(), 8]);
                let offset = self.b.ins().imul_imm_u(index, i64::from(stride));
                (self.b.ins().iadd(table, offset), 8 * self.rng.i32(..4).max(0), ty)
            }
            (2, Some((_, index))) if !is_uniform && self.one_in(4) => return self.bit_of_row(table, index, ty),
            _ => {
                let (address, offset) = self.element(table, TABLE_BYTES, ty, is_uniform, depth);
                (address, offset, ty)
            }
        };
        let flags = self.flags(stored);
        let loaded = match (stored, self.rng.u8(..4)) {
            (I8, 0) => self.b.ins().uload8(I32, flags, address, offset),
            (I16, 0) => self.b.ins().sload16(I64, flags, address, offset),
            (I32, 0) => self.b.ins().uload32(flags, address, offset),
            _ => self.b.ins().load(stored, flags, address, offset),
        };
        self.convert(loaded, ty)
    }

    /// Reads a bitmap at about the row's number, as a column's nulls are read.
    fn bit_of_row(&mut self, table: Value, index: Value, ty: Type) -> Value {
        let (word, skipped) = (self.pick(&[I8, I8, I32, I64]), self.pick(&[0, 0, 5, 27]));
        let position = self.b.ins().iadd_imm_u(index, skipped);
        let number = self.b.ins().ushr_imm_u(position, i64::from(word.bits().ilog2()));
        let offset = self.b.ins().imul_imm_u(number, i64::from(word.bytes()));
        let address = self.b.ins().iadd(table, offset);
        let bits = self.b.ins().load(word, MemFlagsData::trusted(), address, 0);
        let wide_type = self.pick(&[word, I64]);
        let (bits, count) =
            (self.resize(bits, wide_type), self.b.ins().band_imm_u(position, i64::from(word.bits()) - 1));
        let one = self.b.ins().iconst(wide_type, 1);
        let bit = if self.rng.bool() {
            let lowered = self.b.ins().ushr(bits, count);
            self.b.ins().band(lowered, one)
        } else {
            let chosen = self.b.ins().ishl(one, count);
            self.b.ins().band(bits, chosen)
        };
        self.convert(bit, ty)
    }

    pub fn store(&mut self, value: Value, address: Value, offset: i32) {
        let (number, flags) = (self.without_nan(value), self.flags(self.ty(value)));
        self.b.ins().store(flags, number, address, offset);
    }
}
