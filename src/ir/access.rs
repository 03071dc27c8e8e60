//! Reads and writes of memory: what each knows, and its operands by name.

use super::{Block, Func, Inst, Op, StackSlot, Symbol, Value};
use std::ops::Range;

/// A power of two that an address is a multiple of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Align(u8);

impl Align {
    pub(crate) const BYTE: Self = Self(0);
    const MOST: u32 = 12;

    /// The largest alignment that divides `bytes`.
    pub(crate) fn of(bytes: i64) -> Self {
        Self(bytes.trailing_zeros().min(Self::MOST) as u8)
    }

    pub(crate) fn bytes(self) -> u32 {
        1 << self.0
    }

    pub(crate) fn log2(self) -> u8 {
        self.0
    }
}

/// The object that an access stays inside.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    /// Any object whose address has escaped.
    #[default]
    Unknown,
    Slot(StackSlot),
    Global(Symbol),
    /// What a parameter that `Distinct` lists points into. Another such parameter is equal to it,
    /// or points into another object.
    Param(Value),
    /// The same, where a test has shown that no parameter that it could conflict with is equal to it.
    UnsharedParam(Value),
}

/// What a memory access knows besides its operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Mem {
    /// Added to the address.
    pub(crate) offset: i32,
    /// Holds for the address with its offset.
    pub(crate) align: Align,
    /// Nothing writes these bytes while the function runs.
    pub(crate) readonly: bool,
    /// The access should bypass the caches.
    pub(crate) streaming: bool,
    /// At least one lane of the access's mask is on.
    pub(crate) some_active: bool,
    /// Set by the `origins` pass, and kept by every rewrite of the access.
    pub(crate) origin: Origin,
}

impl Mem {
    /// No offset is this large, so that the pieces of an access have offsets too.
    const FAR: u64 = 1 << 30;

    /// `bytes` as an offset, unless it belongs in the address.
    pub(crate) fn near(bytes: i64) -> Option<i32> {
        (bytes.unsigned_abs() < Self::FAR).then_some(bytes as i32)
    }

    pub(crate) fn at(offset: i32) -> Self {
        Self { offset, ..Self::default() }
    }

    /// The same offset and origin, with no other promise.
    pub(crate) fn plain(self) -> Self {
        Self { origin: self.origin, ..Self::at(self.offset) }
    }

    /// Without the promise about its mask: for an access that loses that, or gets another.
    pub(crate) fn unmasked(self) -> Self {
        Self { some_active: false, ..self }
    }

    /// The same access, `bytes` further on.
    pub(crate) fn advanced(self, bytes: i32) -> Self {
        let align = self.align.min(Align::of(bytes.into()));
        Self { offset: self.offset.wrapping_add(bytes), align, ..self }
    }
}

/// A read or a write of any kind.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    pub(crate) inst: Inst,
    pub(crate) op: Op,
    pub(crate) mem: Mem,
    /// The value that is loaded or stored.
    pub(crate) data: Value,
    /// The address, or the base of a gather or a scatter.
    pub(crate) address: Value,
    /// What a gather or a scatter adds to its base.
    pub(crate) index: Option<Index>,
    pub(crate) mask: Option<Value>,
    /// What the lanes that are off get from a masked load.
    pub(crate) merge: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Index {
    /// Signed, of 32 or 64 bits.
    pub(crate) lanes: Value,
    pub(crate) scale: u8,
}

impl Access {
    #[inline]
    pub(crate) fn is_read(&self) -> bool {
        self.op.is_read()
    }

    #[inline]
    pub(crate) fn is_write(&self) -> bool {
        self.op.is_write()
    }

    /// How many bytes it may touch at its address, or at each lane's if it has an index.
    #[inline]
    pub(crate) fn size(&self, func: &Func) -> i64 {
        match self.op {
            Op::Gather(..) | Op::Scatter(..) => func.ty(self.data).lane_type().bytes().into(),
            Op::LoadPart(_, bytes) | Op::StorePart(_, bytes) => bytes.into(),
            _ => func.ty(self.data).bytes().into(),
        }
    }

    /// The bytes that it may touch, counted from the operand `address`, unless it has an index.
    #[inline]
    pub(crate) fn bytes(&self, func: &Func) -> Option<Range<i64>> {
        let start = i64::from(self.mem.offset);
        self.index.is_none().then(|| start..start + self.size(func))
    }

    /// The operand that holds the pointer. A gather or a scatter with no base has one in each lane of its index.
    pub(crate) fn pointer(&self, func: &Func) -> Value {
        match self.index {
            Some(Index { lanes, scale: 1 }) if func.constant_of(self.address) == Some(0) => lanes,
            _ => self.address,
        }
    }

    /// Its mask, unless all lanes are known to be on.
    pub(crate) fn partial_mask(&self, func: &Func) -> Option<Value> {
        self.mask.filter(|&mask| func.constant_of(mask) != Some(1))
    }
}

impl Func {
    /// An instruction as an access, if it is a read or a write.
    #[inline(always)]
    pub(crate) fn access(&self, inst: Inst) -> Option<Access> {
        self.op(inst).address_operand().and_then(|address_at| self.access_with(inst, address_at))
    }

    /// The address of a read or a write, or its base.
    #[inline]
    pub(crate) fn address_of(&self, inst: Inst) -> Option<Value> {
        self.op(inst).address_operand().map(|position| self.arg(inst, position))
    }

    /// The mask of an access that has one.
    #[inline]
    pub(crate) fn mask_of(&self, inst: Inst) -> Option<Value> {
        self.op(inst).mask_operand().map(|position| self.arg(inst, position))
    }

    /// The value that a write stores.
    #[inline]
    pub(crate) fn stored_by(&self, inst: Inst) -> Option<Value> {
        self.op(inst).is_write().then(|| self.arg(inst, 0))
    }

    fn access_with(&self, inst: Inst, address_at: usize) -> Option<Access> {
        let op = self.op(inst);
        let (mem, (args, _)) = (op.mem()?, self.padded_args(inst));
        let index = match op {
            Op::Gather(_, scale) | Op::Scatter(_, scale) => Some(Index { lanes: args[address_at + 1], scale }),
            _ => None,
        };
        Some(Access {
            inst,
            op,
            mem,
            data: if op.is_read() { self.result(inst) } else { args[0] },
            address: args[address_at],
            index,
            mask: op.mask_operand().map(|position| args[position]),
            merge: matches!(op, Op::MaskedLoad(_)).then(|| args[2]),
        })
    }

    /// The reads and writes of a block, in order.
    pub(crate) fn accesses(&self, block: Block) -> impl Iterator<Item = Access> + '_ {
        self.insts(block).filter_map(|inst| self.access(inst))
    }

    /// Every read and write, as a list that outlives edits.
    pub(crate) fn all_accesses(&self) -> Vec<Access> {
        let mut accesses = Vec::new();
        for inst in self.each_inst() {
            if let Some(access) = self.access(inst) {
                accesses.push(access);
            }
        }
        accesses
    }

    /// Gives an access another address and offset.
    pub(crate) fn move_access(&mut self, access: &Access, address: Value, offset: i32) {
        let (mut op, (mut args, count)) = (access.op, self.padded_args(access.inst));
        *op.mem_mut().expect("an access has an offset") = Mem { offset, ..access.mem };
        args[op.address_operand().expect("an access has an address")] = address;
        self.set_op(access.inst, op);
        self.set_args(access.inst, &args[..count]);
    }

    /// Records which object an access stays inside.
    pub(crate) fn set_origin(&mut self, access: Inst, origin: Origin) {
        if let Some(mem) = self.item_mut(access).op.mem_mut() {
            mem.origin = origin;
        }
    }
}
