//! Makes the new function's instructions, and looks at those that have been made.

use super::{Mark, New, Translator};
use crate::ir::types::{I8X16, I64};
use crate::ir::{IntCC, SourceLoc, Type};
use crate::isa::cranelift::Named;
use crate::isa::cranelift::neon::{Instruction, StandIn};
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::{
    Endianness, ExternalName, InstBuilder, InstructionData, MemFlagsData, Opcode, UserExternalName,
};

/// A fault in an access is the program's own, so Cranelift need not list the places that could have one.
pub(super) fn access_flags() -> MemFlagsData {
    MemFlagsData::new().with_notrap()
}

fn cast_flags() -> MemFlagsData {
    MemFlagsData::new().with_endianness(Endianness::Little)
}

impl Translator<'_> {
    pub(super) fn new_ty(&self, value: New) -> Type {
        self.cursor.func.dfg.value_type(value)
    }

    /// The operand of a value, if an instruction with this opcode and one operand gives it.
    pub(super) fn operand_of(&self, value: New, wanted: Opcode) -> Option<New> {
        let dfg = &self.cursor.func.dfg;
        match dfg.insts[dfg.value_def(value).inst()?] {
            InstructionData::Unary { opcode, arg } | InstructionData::LoadNoOffset { opcode, arg, .. } => {
                (opcode == wanted).then_some(arg)
            }
            _ => None,
        }
    }

    /// An instruction with one operand. `ty` is the type that Cranelift derives the others from.
    pub(super) fn unary_as(&mut self, opcode: Opcode, ty: Type, a: New) -> New {
        let (inst, dfg) = self.cursor.ins().Unary(opcode, ty, a);
        dfg.first_result(inst)
    }

    pub(super) fn unary(&mut self, opcode: Opcode, a: New) -> New {
        self.unary_as(opcode, self.new_ty(a), a)
    }

    pub(super) fn binary(&mut self, opcode: Opcode, a: New, b: New) -> New {
        let ty = self.new_ty(a);
        let (inst, dfg) = self.cursor.ins().Binary(opcode, ty, a, b);
        dfg.first_result(inst)
    }

    /// [`Self::binary`] with a constant on the right.
    pub(super) fn with(&mut self, opcode: Opcode, a: New, bits: u64) -> New {
        let b = self.constant(self.new_ty(a), bits);
        self.binary(opcode, a, b)
    }

    pub(super) fn icmp_with(&mut self, cc: IntCC, a: New, bits: u64) -> New {
        let b = self.constant(self.new_ty(a), bits);
        self.cursor.ins().icmp(cc, a, b)
    }

    /// [`Self::unary`], unless the current block has that value already.
    pub(super) fn reused(&mut self, opcode: Opcode, a: New) -> New {
        let key = (opcode, self.new_ty(a), a);
        if let Some(&known) = self.reusable.get(&key) {
            return known;
        }
        let value = self.unary(opcode, a);
        self.reusable.insert(key, value);
        value
    }

    /// A vector before any casts between types of vector.
    pub(super) fn uncast(&self, value: New) -> New {
        let is_vector = |&value: &New| self.new_ty(value).is_vector();
        self.operand_of(value, Opcode::Bitcast).filter(is_vector).unwrap_or(value)
    }

    /// The same bits as another type. Casts do not pile up, as each one hides its operand from Cranelift's rules.
    pub(super) fn cast(&mut self, ty: Type, value: New) -> New {
        if self.new_ty(value) == ty {
            return value;
        }
        let original = self.uncast(value);
        if self.new_ty(original) == ty {
            return original;
        }
        let key = (Opcode::Bitcast, ty, original);
        *self.reusable.entry(key).or_insert_with(|| self.cursor.ins().bitcast(ty, cast_flags(), original))
    }

    /// The same value, with its origin hidden from Cranelift's rules. It takes no instruction.
    pub(super) fn opaque(&mut self, value: New) -> New {
        let ty = self.new_ty(value);
        self.cursor.ins().bitcast(ty, MemFlagsData::new(), value)
    }

    pub(super) fn name(&mut self, named: Named) -> ExternalName {
        let reference = *self.name_refs.entry(named).or_insert_with(|| {
            let number = self.notes.names.push(named).as_u32();
            self.cursor.func.declare_imported_user_function(UserExternalName::new(0, number))
        });
        ExternalName::User(reference)
    }

    /// Gives the instructions from here on a mark of their own.
    fn mark(&mut self, replacement: Option<Instruction>) {
        let is_needed = replacement.is_some() || !self.loc.is_default();
        self.cursor.set_srcloc(if is_needed { SourceLoc::new(self.notes.marks.len() as u32) } else { self.loc });
        if is_needed {
            self.notes.marks.push(Mark { loc: self.loc, block: self.block, replacement });
        }
    }

    /// Says what place in the source the instructions of the next operation come from.
    pub(super) fn move_to_place(&mut self, loc: SourceLoc) {
        if self.options.describe {
            self.loc = loc;
            self.mark(None);
        }
    }

    /// An instruction on vectors that CLIF cannot name. Its result has the type `ty`.
    pub(super) fn neon(&mut self, instruction: Instruction, ty: Type, operands: &[New]) -> New {
        let mut bytes = [operands[0]; 3];
        for (cast, &operand) in bytes.iter_mut().zip(operands) {
            *cast = self.cast(I8X16, operand);
        }
        self.mark(Some(instruction));
        let result = match instruction.stand_in {
            StandIn::Unary => self.cursor.ins().iabs(bytes[0]),
            StandIn::Binary => self.cursor.ins().avg_round(bytes[0], bytes[1]),
            StandIn::Tied => self.cursor.ins().bitselect(bytes[0], bytes[1], bytes[operands.len() - 1]),
            StandIn::Read | StandIn::Write => unreachable!("this instruction takes no vectors"),
        };
        self.mark(None);
        self.cast(ty, result)
    }

    /// An instruction with an effect, which takes an `i64` or gives one. It need not use both.
    pub(super) fn neon_effect(&mut self, instruction: Instruction, operand: New) -> New {
        self.mark(Some(instruction));
        let result = if instruction.stand_in == StandIn::Write {
            self.cursor.ins().atomic_store(access_flags(), operand, operand);
            operand
        } else {
            self.cursor.ins().atomic_load(I64, access_flags(), operand)
        };
        self.mark(None);
        // Cranelift would fold a load into an extension of its result.
        self.opaque(result)
    }
}
