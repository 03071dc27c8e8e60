//! Constants. Each is made once, in the entry block.

use super::Kernel;
use crate::ir::types::{I8, I64};
use crate::ir::{Op, Symbol, Type, TypeExt, Value};
use smallvec::SmallVec;

impl Kernel<'_> {
    pub(super) fn intern(&mut self, op: Op, ty: Type, operand: Option<Value>) -> Value {
        if let Some(&known) = self.constants.get(&(op, ty, operand)) {
            return known;
        }
        let inst = self.table.make(self.builder.func, op, &[ty], operand.as_slice());
        let layout = &mut self.builder.func.layout;
        match self.last_constant.replace(inst).and_then(|last| layout.next_inst(last)) {
            Some(later) => layout.insert_inst(inst, later),
            None => layout.append_inst(inst, self.entry),
        }
        let value = self.builder.func.dfg.first_result(inst);
        self.constants.insert((op, ty, operand), value);
        value
    }

    /// A scalar, vector or mask with the low bits of `bits` in every lane.
    pub(crate) fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let lane = if ty.is_mask() { I8 } else { ty.lane_type() };
        let scalar = self.intern(Op::Const(bits & ty.lane_ones()), lane, None);
        if ty.is_vector() { self.intern(Op::Splat, ty, Some(scalar)) } else { scalar }
    }

    /// A vector or mask with these bits in its lanes.
    pub(crate) fn constant_lanes(&mut self, ty: Type, lanes: &[u64]) -> Value {
        if lanes.iter().all(|&lane| lane == lanes[0]) {
            return self.constant(ty, lanes[0]);
        }
        if ty.is_mask() {
            let bits = self.constant(I64, lanes.iter().rev().fold(0, |bits, lane| bits << 1 | lane & 1));
            return self.intern(Op::MaskFromBits, ty, Some(bits));
        }
        let size = ty.lane_bytes() as usize;
        let bytes: Vec<u8> = lanes.iter().flat_map(|lane| lane.to_le_bytes().into_iter().take(size)).collect();
        let constant = self.builder.func.dfg.constants.insert(bytes.into());
        self.intern(Op::Vconst(constant), ty, None)
    }

    /// Each lane's number times `step`, in lanes of the integer type `lane`.
    pub(crate) fn lane_numbers(&mut self, lane: Type, step: u64) -> Value {
        let numbers: SmallVec<[u64; 16]> = (0..u64::from(self.lanes())).map(|number| number * step).collect();
        self.constant_lanes(lane.lanes(self.lanes()), &numbers)
    }

    pub(crate) fn undefined(&mut self, ty: Type) -> Value {
        self.intern(Op::Undef, ty, None)
    }

    pub(crate) fn symbol_address(&mut self, symbol: Symbol) -> Value {
        self.intern(Op::SymbolAddr(symbol), I64, None)
    }

    /// The bits of a constant scalar, or of each lane of a constant splat.
    pub(super) fn constant_bits(&self, value: Value) -> Option<u64> {
        let dfg = &self.builder.func.dfg;
        let inst = dfg.value_def(value).inst()?;
        match self.table.op(inst) {
            Op::Const(bits) => Some(bits),
            Op::Splat => self.constant_bits(dfg.inst_args(inst)[0]),
            _ => None,
        }
    }
}
