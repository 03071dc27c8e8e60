//! Constants and addresses, each made where it is first needed.
//!
//! Cranelift's register allocator cannot make a constant again, and its selector makes one just where it stands. So a
//! constant that a loop needs is made before the outermost loop, and any other in the block that needs it. One that
//! becomes an immediate operand costs nothing in either place.

use super::{New, Translator};
use crate::ir::types::{F32, F64, I64};
use crate::ir::{Block, Op, StackSlot, Symbol, Type, TypeExt, Value};
use crate::isa::Referent;
use crate::isa::cranelift::Named;
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{GlobalValueData, InstBuilder};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Constant {
    Scalar(Type, u64),
    Vector(Type, [u8; 16]),
    Slot(StackSlot),
    Symbol(Symbol),
}

impl Translator<'_> {
    /// The new value for one that needs no operands, or only constant ones.
    pub(super) fn constant_for(&mut self, value: Value) -> New {
        let ty = self.ty(value);
        match self.func.op_of(value) {
            Op::StackAddr(slot) => self.place(Constant::Slot(slot)),
            Op::SymbolAddr(symbol) => self.place(Constant::Symbol(symbol)),
            Op::Undef => self.constant(ty, 0),
            _ if let Some(bits) = self.func.constant_of(value) => self.constant(ty, bits),
            _ => {
                let lanes = self.func.constant_lanes(value).expect("a value is translated before it is used");
                self.constant_lanes(ty, &lanes)
            }
        }
    }

    /// A scalar, or a vector with the low bits of `bits` in every lane.
    pub(super) fn constant(&mut self, ty: Type, bits: u64) -> New {
        if ty.is_vector() {
            self.constant_lanes(ty, &[bits; 16][..ty.lane_count() as usize])
        } else {
            self.place(Constant::Scalar(ty, bits & ty.lane_ones()))
        }
    }

    pub(super) fn constant_lanes(&mut self, ty: Type, lanes: &[u64]) -> New {
        self.constant_bytes(ty, ty.bytes_of_lanes(lanes).try_into().expect("a vector fills a register"))
    }

    pub(super) fn constant_bytes(&mut self, ty: Type, bytes: [u8; 16]) -> New {
        self.place(Constant::Vector(ty, bytes))
    }

    pub(super) fn symbol_address(&mut self, symbol: Symbol) -> New {
        self.place(Constant::Symbol(symbol))
    }

    /// The block in which the current one's constants are made.
    fn home(&self) -> Block {
        let mut home = self.block;
        if !self.func.is_cold(home) {
            while let Some(outermost) = self.loops.around(home).last() {
                home = self.cfg.dominator(self.loops.all[outermost].header);
            }
        }
        home
    }

    fn place(&mut self, constant: Constant) -> New {
        let home = self.home();
        if let Some(&known) = self.constants.get(&(home, constant)) {
            return known;
        }
        let (position, loc) = (self.cursor.position(), self.loc);
        if home != self.block {
            self.move_to_place(Default::default());
            self.cursor.goto_last_inst(self.new_block(home));
        }
        let value = self.make_constant(constant);
        self.cursor.set_position(position);
        if home != self.block {
            self.move_to_place(loc);
        }
        self.constants.insert((home, constant), value);
        value
    }

    fn make_constant(&mut self, constant: Constant) -> New {
        match constant {
            Constant::Scalar(F32, bits) => self.cursor.ins().f32const(Ieee32::with_bits(bits as u32)),
            Constant::Scalar(F64, bits) => self.cursor.ins().f64const(Ieee64::with_bits(bits)),
            Constant::Scalar(ty, bits) => self.cursor.ins().iconst(ty, bits as i64),
            Constant::Vector(ty, bytes) => {
                let handle = self.cursor.func.dfg.constants.insert(bytes.as_slice().into());
                self.cursor.ins().vconst(ty, handle)
            }
            Constant::Slot(slot) => self.make_slot_address(slot),
            Constant::Symbol(symbol) => {
                let is_near = self.options.is_near(&self.module.symbols[symbol]);
                let referent = if is_near { Referent::Address(symbol) } else { Referent::GotEntry(symbol) };
                let name = self.name(Named::Referent(referent));
                let data = GlobalValueData::Symbol { name, offset: 0.into(), colocated: false, tls: false };
                let global = self.cursor.func.create_global_value(data);
                self.cursor.ins().symbol_value(I64, global)
            }
        }
    }
}
