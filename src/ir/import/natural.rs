//! Cranelift's own instructions, in terms of our operations.
//!
//! Most are one operation. A vector comparison gives a mask, and the lanes of 0 and -1 that
//! Cranelift promises are selected from it, so a `bitselect` or `vany_true` of them finds the mask again.

use super::Built;
use super::reader::{Reader, named};
use crate::ir::types::{I8, I16, I32, I64};
use crate::ir::{Align, Combine, IntCC, Mem, Op, Type, TypeExt, Value, int_type};
use cranelift_codegen::ir::{AtomicRmwOp, Endianness, GlobalValueData, InstructionData as Data, MemFlags, Opcode};

/// What is said of an instruction that has no operation.
pub(super) const UNSUPPORTED: &str = "is not supported: write it with other instructions";

fn unsupported<T>() -> Built<T> {
    Err(UNSUPPORTED.into())
}

impl Reader<'_> {
    fn mem(&self, flags: MemFlags, offset: impl Into<i32>, ty: Type) -> Mem {
        let flags = self.clif.dfg.mem_flags[flags];
        let align = if flags.aligned() { Align::of(ty.bytes().into()) } else { Align::BYTE };
        Mem { align, readonly: flags.readonly(), ..Mem::at(offset.into()) }
    }

    /// Turns a value as it lies in memory into the number that it stands for, or back.
    fn in_byte_order(&mut self, flags: MemFlags, value: Value) -> Built {
        if self.is_big_endian(flags) { self.reverse_bytes(value) } else { Ok(value) }
    }

    fn is_big_endian(&self, flags: MemFlags) -> bool {
        self.clif.dfg.mem_flags[flags].explicit_endianness() == Some(Endianness::Big)
    }

    pub(super) fn with_constant(&mut self, op: Op, a: Value, bits: u64) -> Built {
        let b = self.b.constant(self.b.ty(a), bits);
        self.op(op, self.b.ty(a), &[a, b])
    }

    pub(super) fn compare(&mut self, cc: IntCC, a: Value, bits: u64) -> Built {
        let b = self.b.constant(self.b.ty(a), bits);
        self.op(Op::Icmp(cc), self.b.ty(a).condition(), &[a, b])
    }

    /// Lanes of -1 where a condition holds, and 0 elsewhere.
    fn spread(&mut self, condition: Value, ty: Type) -> Built {
        let (ones, zeros) = (self.b.constant(ty, u64::MAX), self.b.constant(ty, 0));
        let lanes = self.op(Op::Select, ty, &[condition, ones, zeros])?;
        self.masks.extend(ty.is_vector().then_some((lanes, condition)));
        Ok(lanes)
    }

    /// The mask of the lanes of a vector that compare so with zero.
    fn mask_of(&mut self, vector: Value, cc: IntCC) -> Built {
        match self.masks.get(&vector) {
            Some(&mask) => Ok(mask),
            None if self.b.ty(vector).is_mask() => Ok(vector),
            None => {
                let integers = self.b.bitcast(self.b.ty(vector).as_int(), vector);
                self.compare(cc, integers, 0)
            }
        }
    }

    /// An instruction with one result.
    pub(super) fn expression(&mut self, data: Data, ty: Type, args: &[Value]) -> Built {
        if !ty.is_vector()
            && let Some(value) = self.scalar_expression(data.opcode(), ty, args)?
        {
            return Ok(value);
        }
        let dfg = &self.clif.dfg;
        let op = match data {
            Data::AtomicRmw { flags, .. } | Data::AtomicCas { flags, .. } if self.is_big_endian(flags) => {
                return Err("is big-endian, which is not supported".into());
            }
            Data::LoadNoOffset { opcode: Opcode::AtomicLoad, flags, .. } => {
                self.b.effect(Op::Fence, &[]);
                let loaded = self.op(Op::Load(Mem::default()), ty, args)?;
                self.b.effect(Op::Fence, &[]);
                return self.in_byte_order(flags, loaded);
            }
            Data::UnaryImm { imm, .. } => Op::Const(imm.bits() as u64 & ty.lane_ones()),
            Data::UnaryIeee32 { imm, .. } => Op::Const(imm.bits().into()),
            Data::UnaryIeee64 { imm, .. } => Op::Const(imm.bits()),
            Data::UnaryConst { constant_handle, .. } => {
                let mut bytes = dfg.constants.get(constant_handle).as_slice().to_vec();
                if ty.is_mask() || !ty.is_vector() || bytes.iter().skip(ty.bytes() as usize).any(|&byte| byte != 0) {
                    return Err(format!("has a constant that is no {ty}"));
                }
                bytes.resize(ty.bytes() as usize, 0);
                return Ok(self.b.func.constant_from_bytes(ty, &bytes));
            }
            Data::StackAddr { stack_slot, offset, .. } => {
                let address = self.slot_address(stack_slot)?;
                return self.offset(address, ty, offset.into());
            }
            Data::FuncAddr { func_ref, .. } => {
                let address = self.symbol_address(&dfg.ext_funcs[func_ref].name)?;
                return self.offset(address, ty, 0);
            }
            Data::UnaryGlobalValue { global_value, .. } => {
                let GlobalValueData::Symbol { name, offset, tls: false, .. } = &self.clif.global_values[global_value]
                else {
                    return unsupported();
                };
                let address = self.symbol_address(name)?;
                return self.offset(address, ty, offset.bits());
            }
            Data::IntCompare { cond, .. } => Op::Icmp(cond),
            Data::FloatCompare { cond, .. } => Op::Fcmp(cond),
            Data::BinaryImm8 { opcode: Opcode::Extractlane, imm, .. } => Op::Extract(imm),
            Data::TernaryImm8 { imm, .. } => Op::Insert(imm),
            Data::Shuffle { imm, .. } => {
                let lanes: Vec<u16> = dfg.immediates[imm].iter().map(|&lane| lane.into()).collect();
                Op::Shuffle(self.b.func.patterns.intern(&lanes))
            }
            Data::Load { opcode, flags, offset, .. } => {
                let (stored, extend) = narrow_load(opcode).unwrap_or((ty, Op::Undef));
                let loaded = self.op(Op::Load(self.mem(flags, offset, stored)), stored, args)?;
                let loaded = self.in_byte_order(flags, loaded)?;
                return if stored == ty { Ok(loaded) } else { self.op(extend, ty, &[loaded]) };
            }
            Data::AtomicRmw { op: AtomicRmwOp::Sub, .. } => {
                let [address, amount] = named(args)?;
                let negated = self.op(Op::Neg, ty, &[amount])?;
                return self.op(Op::Atomic(Combine::Add), ty, &[address, negated]);
            }
            Data::AtomicRmw { op, .. } => atomic(op).map_or_else(unsupported, Ok)?,
            Data::AtomicCas { .. } => Op::AtomicCas,
            _ => match Op::from_opcode(data.opcode()) {
                Some(op) => op,
                None => return self.composite(data.opcode(), ty, args),
            },
        };
        self.through_masks(op, ty, args)
    }

    fn offset(&mut self, address: Value, ty: Type, bytes: i64) -> Built {
        match bytes {
            _ if ty != I64 => Err("must give an i64".into()),
            0 => Ok(address),
            _ => self.with_constant(Op::Add, address, bytes as u64),
        }
    }

    /// Builds an operation, on masks where its operands came from them.
    pub(super) fn through_masks(&mut self, op: Op, ty: Type, args: &[Value]) -> Built {
        let masks: Vec<Value> = args.iter().map_while(|arg| self.masks.get(arg).copied()).collect();
        let same_lanes = masks.first().is_some_and(|&mask| self.b.ty(mask) == ty.condition());
        let mask = match op {
            Op::Icmp(_) | Op::Fcmp(_) if ty.is_vector() => self.op(op, ty.condition(), args)?,
            Op::And | Op::Or | Op::Xor | Op::Not if same_lanes && masks.len() == args.len() => {
                self.op(op, ty.condition(), &masks)?
            }
            Op::Bitcast if same_lanes => masks[0],
            Op::BitSelect if same_lanes => {
                let [_, taken, other] = named(args)?;
                return self.op(Op::Select, ty, &[masks[0], taken, other]);
            }
            _ => return self.op(op, ty, args),
        };
        self.spread(mask, ty)
    }

    /// An instruction that takes several operations.
    fn composite(&mut self, opcode: Opcode, ty: Type, args: &[Value]) -> Built {
        let Some(&first) = args.first() else { return unsupported() };
        match opcode {
            Opcode::SelectSpectreGuard => self.op(Op::Select, ty, args),
            Opcode::FcvtToSint => self.op(Op::ToS, ty, args),
            Opcode::FcvtToUint => self.op(Op::ToU, ty, args),
            Opcode::Bmask => self.spread(first, ty),
            Opcode::VanyTrue | Opcode::VallTrue => {
                let mask = self.mask_of(first, IntCC::NotEqual)?;
                self.op(if opcode == Opcode::VanyTrue { Op::Any } else { Op::All }, ty, &[mask])
            }
            Opcode::VhighBits => {
                let mask = self.mask_of(first, IntCC::SignedLessThan)?;
                let bits = self.op(Op::MaskBits, I64, &[mask])?;
                if ty == I64 { Ok(bits) } else { self.op(Op::Narrow, ty, &[bits]) }
            }
            Opcode::Blendv => {
                let [signs, taken, other] = named(args)?;
                let mask = self.mask_of(signs, IntCC::SignedLessThan)?;
                self.op(Op::Select, ty, &[mask, taken, other])
            }
            Opcode::ScalarToVector => {
                let zeros = self.b.constant(ty, 0);
                self.op(Op::Insert(0), ty, &[zeros, first])
            }
            Opcode::Rotr => {
                let [value, count] = named(args)?;
                let back = self.op(Op::Neg, self.b.ty(count), &[count])?;
                self.op(Op::Rotl, ty, &[value, back])
            }
            Opcode::SwidenLow | Opcode::SwidenHigh | Opcode::UwidenLow | Opcode::UwidenHigh | Opcode::FvpromoteLow => {
                let is_high = matches!(opcode, Opcode::SwidenHigh | Opcode::UwidenHigh);
                let half = self.op(Op::Part(is_high.into()), ty.with_lane(self.b.ty(first)), args)?;
                let widen = match opcode {
                    Opcode::SwidenLow | Opcode::SwidenHigh => Op::ExtS,
                    Opcode::FvpromoteLow => Op::FloatWiden,
                    _ => Op::ExtU,
                };
                self.op(widen, ty, &[half])
            }
            Opcode::Snarrow | Opcode::Unarrow | Opcode::Uunarrow => {
                let mut wide = self.op(Op::Concat, ty.with_lane(self.b.ty(first)), args)?;
                let most = ty.lane_ones() >> u32::from(opcode == Opcode::Snarrow);
                if opcode != Opcode::Uunarrow {
                    wide = self.with_constant(Op::MaxS, wide, if opcode == Opcode::Snarrow { !most } else { 0 })?;
                }
                wide = self.with_constant(if opcode == Opcode::Uunarrow { Op::MinU } else { Op::MinS }, wide, most)?;
                self.op(Op::Narrow, ty, &[wide])
            }
            _ => unsupported(),
        }
    }

    /// An instruction with no result.
    pub(super) fn statement(&mut self, data: Data, args: &[Value]) -> Built<()> {
        match data {
            Data::Store { opcode, flags, offset, .. } => {
                let [value, address] = named(args)?;
                let whole = self.b.ty(value);
                let stored = match opcode {
                    Opcode::Istore8 => I8,
                    Opcode::Istore16 => I16,
                    Opcode::Istore32 => I32,
                    _ => whole,
                };
                let value = if stored == whole { value } else { self.op(Op::Narrow, stored, &[value])? };
                let value = self.in_byte_order(flags, value)?;
                self.build(Op::Store(self.mem(flags, offset, stored)), &[], &[value, address])?;
            }
            Data::StoreNoOffset { opcode: Opcode::AtomicStore, flags, .. } => {
                let [value, address] = named(args)?;
                let value = self.in_byte_order(flags, value)?;
                self.op(Op::AtomicSwap, self.b.ty(value), &[address, value])?;
            }
            Data::Trap { code, .. } => self.fail(code.into()),
            Data::CondTrap { opcode, code, .. } => {
                let [condition] = named(args)?;
                self.fail_when(condition, opcode == Opcode::Trapnz, code.into());
            }
            Data::BranchTable { table, .. } => {
                let ([selector], table) = (named(args)?, &self.clif.dfg.jump_tables[table]);
                for (index, &call) in table.as_slice().iter().enumerate() {
                    let (chosen, next) = (self.compare(IntCC::Equal, selector, index as u64)?, self.new_block());
                    let (target, values) = self.edge(call)?;
                    self.b.brif(chosen, (target, &values), (next, &[]));
                    self.go_to(next);
                }
                let (target, values) = self.edge(table.default_block())?;
                self.b.jump(target, &values);
            }
            Data::NullAry { opcode: Opcode::Nop | Opcode::SequencePoint } => {}
            Data::NullAry { opcode: Opcode::Fence } => _ = self.b.effect(Op::Fence, &[]),
            _ => _ = self.build(Op::from_opcode(data.opcode()).map_or_else(unsupported, Ok)?, &[], args)?,
        }
        Ok(())
    }
}

/// What an extending load reads, and how it extends that.
fn narrow_load(opcode: Opcode) -> Option<(Type, Op)> {
    let (bits, lanes, extend) = match opcode {
        Opcode::Uload8 => (8, 1, Op::ExtU),
        Opcode::Sload8 => (8, 1, Op::ExtS),
        Opcode::Uload16 => (16, 1, Op::ExtU),
        Opcode::Sload16 => (16, 1, Op::ExtS),
        Opcode::Uload32 => (32, 1, Op::ExtU),
        Opcode::Sload32 => (32, 1, Op::ExtS),
        Opcode::Uload8x8 => (8, 8, Op::ExtU),
        Opcode::Sload8x8 => (8, 8, Op::ExtS),
        Opcode::Uload16x4 => (16, 4, Op::ExtU),
        Opcode::Sload16x4 => (16, 4, Op::ExtS),
        Opcode::Uload32x2 => (32, 2, Op::ExtU),
        Opcode::Sload32x2 => (32, 2, Op::ExtS),
        _ => return None,
    };
    Some((int_type(bits).lanes(lanes), extend))
}

fn atomic(op: AtomicRmwOp) -> Option<Op> {
    Some(Op::Atomic(match op {
        AtomicRmwOp::Add => Combine::Add,
        AtomicRmwOp::And => Combine::And,
        AtomicRmwOp::Or => Combine::Or,
        AtomicRmwOp::Xor => Combine::Xor,
        AtomicRmwOp::Smin => Combine::MinS,
        AtomicRmwOp::Umin => Combine::MinU,
        AtomicRmwOp::Smax => Combine::MaxS,
        AtomicRmwOp::Umax => Combine::MaxU,
        AtomicRmwOp::Xchg => return Some(Op::AtomicSwap),
        AtomicRmwOp::Sub | AtomicRmwOp::Nand => return None,
    }))
}
