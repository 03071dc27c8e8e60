//! Rules for instructions that are not pure: accesses and calls.

use super::Folder;
use crate::ir::types::I64;
use crate::ir::{Conv, Definition, Mem, Op, Type, Value, Values};
use crate::opt::Stage;
use smallvec::SmallVec;

impl Folder<'_, '_> {
    pub(super) fn simplify_effect(&mut self, op: Op, args: &[Value]) {
        match op {
            Op::CallIndirect(conv) => _ = self.call_directly(conv, args),
            Op::WholeGang if self.cx.stage > Stage::Wide => self.func.replace(self.inst, &args[..1]),
            _ => _ = self.access(op, args),
        }
    }

    fn call_directly(&mut self, conv: Conv, args: &[Value]) -> Option<()> {
        let Op::SymbolAddr(symbol) = self.func.op_of(args[0]) else { return None };
        let callee = self.cx.module.function(symbol).filter(|_| self.cx.stage == Stage::Wide)?;
        self.func.fits_call(self.inst, 1, conv, callee).then(|| self.rewrite(Op::Call(symbol, conv), &args[1..]))
    }

    /// Replaces the current instruction with another that is not pure, and simplifies that.
    fn rewrite(&mut self, op: Op, args: &[Value]) {
        let old = self.inst;
        let types: SmallVec<[Type; 2]> = self.func.results(old).iter().map(|&value| self.ty(value)).collect();
        self.inst = self.func.before(old).inst(op, &types, args);
        self.func.replace(old, &Values::from_slice(self.func.results(self.inst)));
        self.simplify_effect(op, args);
    }

    fn access(&mut self, mut op: Op, args: &[Value]) -> Option<()> {
        let (mem, at) = (op.mem()?, op.address_operand()?);
        let mask = op.mask_operand().and_then(|index| self.constant(args[index]));
        match (op, mask) {
            _ if op.is_write() && (mask == Some(0) || self.func.op_of(args[0]) == Op::Undef) => {
                self.func.remove(self.inst)
            }
            (Op::MaskedLoad(_), Some(0)) => self.func.replace(self.inst, &args[2..]),
            (Op::Gather(..), Some(0)) => {
                let undefined = self.func.intern(Op::Undef, self.ty(self.func.result(self.inst)));
                self.func.replace(self.inst, &[undefined]);
            }
            (Op::MaskedLoad(_), Some(_)) => self.rewrite(Op::Load(mem.unmasked()), &args[..1]),
            (Op::MaskedStore(_) | Op::CompressStore(_), Some(_)) => {
                self.rewrite(Op::Store(mem.unmasked()), &args[..2]);
            }
            _ => {
                let added = self.constant_operand(args[at], Op::PtrAdd).or(self.constant_operand(args[at], Op::Add));
                if let Some((base, bits)) = added {
                    op.mem_mut()?.offset = Mem::near((bits as i64).checked_add(mem.offset.into())?)?;
                    let mut args = Values::from_slice(args);
                    args[at] = base;
                    self.rewrite(op, &args);
                } else if let Op::Load(_) = op {
                    let value = self.load_constant(args[0], mem.offset)?;
                    self.func.replace(self.inst, &[value]);
                }
            }
        }
        Some(())
    }

    /// A load from a variable that nothing may write.
    fn load_constant(&mut self, address: Value, offset: i32) -> Option<Value> {
        let Op::SymbolAddr(symbol) = self.func.op_of(address) else { return None };
        let Definition::Data(data) = &self.cx.module.symbols[symbol].definition else { return None };
        let ty = self.ty(self.func.result(self.inst));
        let start = u64::try_from(offset).ok()?;
        let end = start + u64::from(ty.bytes());
        if data.writable || end > data.size {
            return None;
        }
        if let Some(pointer) = data.pointers.iter().find(|pointer| pointer.at < end && start < pointer.at + 8) {
            let is_whole = pointer.at == start && ty == I64;
            let base = is_whole.then(|| self.func.intern(Op::SymbolAddr(pointer.symbol), ty))?;
            return Some(self.with_constant(Op::PtrAdd, base, pointer.addend as u64));
        }
        let bytes: Vec<u8> = (start..end).map(|at| data.bytes.get(at as usize).copied().unwrap_or(0)).collect();
        Some(self.func.constant_from_bytes(ty, &bytes))
    }
}
