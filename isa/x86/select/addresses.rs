//! Fits as much of a pointer's arithmetic as it can into one address: `base + (index << shift) + displacement`.
//!
//! An address is built by adding one term after another to an empty one. A constant goes into the displacement, a
//! shift becomes the index, and a sum is added as its two terms. Anything else takes a free register field. The
//! functions that add give `None` if the address has no room.

use super::Selector;
use crate::ir::{Mem, Node, Op, TypeExt, Value};
use crate::isa::x86::body::Constant;
use crate::isa::x86::inst::{Address, Anchor, Memory};
use crate::isa::x86::registers::{NONE, Reg};

/// How many additions deep an address is taken apart.
const MOST_DEPTH: u32 = 4;
/// Displacements stay below this, so that adding the frame's size to one cannot overflow.
const DISPLACEMENT_LIMIT: u32 = 1 << 30;
/// Offsets from a symbol stay below this, so that the linker can still reach them.
const SYMBOL_OFFSET_LIMIT: i64 = 1 << 23;
const MOST_SHIFT: u64 = 3;

fn add_constant(address: Address, constant: i32) -> Option<Address> {
    let displacement = address.memory.displacement.checked_add(constant)?;
    let memory = Memory { displacement, ..address.memory };
    (displacement.unsigned_abs() < DISPLACEMENT_LIMIT).then_some(Address { memory, ..address })
}

fn add_register(address: Address, reg: Reg) -> Option<Address> {
    // An anchor in the frame will need the base for the stack pointer.
    let has_base = address.base != NONE || address.memory.anchor != Anchor::Absolute;
    if !has_base {
        Some(Address { base: reg, ..address })
    } else if address.index == NONE {
        Some(Address { index: reg, ..address })
    } else {
        None
    }
}

/// Adds the address of a variable in the frame. If there is a base already, that moves to the index.
fn add_slot(address: Address, slot: Anchor) -> Option<Address> {
    if address.base != NONE && address.index != NONE {
        return None;
    }
    let index = if address.base == NONE { address.index } else { address.base };
    add_constant(Address { memory: Memory { anchor: slot, ..address.memory }, base: NONE, index }, 0)
}

impl Selector<'_> {
    /// Adds a value, which is taken apart up to `depth` operations deep if its pieces fit.
    fn add_term(&self, address: Address, value: Value, depth: u32) -> Option<Address> {
        let reg = self.reg(value);
        let in_pieces = match self.body.info(reg).constant {
            Some(Constant::Integer(_)) => self.immediate(value).and_then(|constant| add_constant(address, constant)),
            Some(Constant::AddressOf(slot @ Anchor::Slot(_))) if address.memory.anchor == Anchor::Absolute => {
                add_slot(address, slot)
            }
            _ if depth == 0 => None,
            _ if let Some(terms) = self.func.matches(value, Op::Add) => self.add_sum(address, value, terms, depth - 1),
            _ if let Some([index, count]) = self.func.matches(value, Op::Shl) => {
                self.add_shifted(address, index, count)
            }
            _ => None,
        };
        in_pieces.or_else(|| add_register(address, reg))
    }

    fn add_sum(&self, address: Address, sum: Value, [a, b]: [Value; 2], depth: u32) -> Option<Address> {
        // A sum from another block stays whole, or two registers would be live in place of one.
        let is_local = matches!(self.local_node(sum), Node::Add { .. });
        if !is_local && !self.needs_no_register(a) && !self.needs_no_register(b) {
            return None;
        }
        // The pieces of the first term may leave no room for the second.
        let with_pieces_of_a = self.add_term(address, a, depth)?;
        self.add_term(with_pieces_of_a, b, depth).or_else(|| self.add_term(self.add_term(address, a, 0)?, b, depth))
    }

    fn add_shifted(&self, address: Address, index: Value, count: Value) -> Option<Address> {
        let shift = match self.func.constant_of(count) {
            Some(shift) if shift <= MOST_SHIFT && address.index == NONE => shift as u8,
            _ => return None,
        };
        // In `(i + 1) << 2`, the constant can go into the displacement.
        if let Node::Add { a, b } = self.local_node(index)
            && let Some(constant) = self.immediate(b)
            && let Some(scaled) = constant.checked_mul(1 << shift)
            && let Some(address) = add_constant(address.indexed(self.reg(a), shift), scaled)
        {
            return Some(address);
        }
        Some(address.indexed(self.reg(index), shift))
    }

    /// Whether a term of an address takes no register of the allocator's.
    fn needs_no_register(&self, value: Value) -> bool {
        self.immediate(value).is_some() || matches!(self.func.op_of(value), Op::StackAddr(_))
    }

    /// The address for a `lea` that adds two integers.
    pub(super) fn sum_as_address(&self, a: Value, b: Value) -> Address {
        let add_both = |depth_of_a, depth_of_b| {
            let first = self.add_term(Address::at(Anchor::Absolute, 0), a, depth_of_a)?;
            self.add_term(first, b, depth_of_b)
        };
        // Taking a term apart is a gain only where that removes a shift or a constant.
        let has_free_term = self.needs_no_register(a) || self.needs_no_register(b);
        let depth = |term| if has_free_term || matches!(self.local_node(term), Node::Shl { .. }) { 1 } else { 0 };
        if let Some(address) = add_both(depth(a), depth(b)) {
            // A `lea` with three parts is slower than an `add`.
            let has_three_parts = address.base != NONE && address.index != NONE && address.memory.displacement != 0;
            if !has_three_parts {
                return address;
            }
        }
        add_both(0, 0).unwrap_or(Address::based(self.reg(a), 0).indexed(self.reg(b), 0))
    }

    /// The address for an access through a pointer.
    pub(super) fn address(&self, pointer: Value, mem: Mem) -> Address {
        let mut address = if let Some(address) = self.address_in_symbol(pointer, mem.offset) {
            address
        } else if mem.offset.unsigned_abs() < DISPLACEMENT_LIMIT
            && let Some(address) = self.add_term(Address::at(Anchor::Absolute, mem.offset), pointer, MOST_DEPTH)
        {
            address
        } else {
            Address::based(self.reg(pointer), mem.offset)
        };
        address.memory.aligned = mem.align.bytes() >= 16;
        address
    }

    /// An address at a constant offset from a symbol. Such an address counts from `rip`, and can have no registers.
    fn address_in_symbol(&self, pointer: Value, offset: i32) -> Option<Address> {
        let (root, offset) = match self.func.matches(pointer, Op::Add) {
            Some([root, term]) if let Some(term) = self.immediate(term) => (root, i64::from(offset) + i64::from(term)),
            _ => (pointer, offset.into()),
        };
        match self.body.info(self.reg(root)).constant {
            Some(Constant::AddressOf(symbol @ Anchor::Symbol(_))) if offset.abs() < SYMBOL_OFFSET_LIMIT => {
                Some(Address::at(symbol, offset as i32))
            }
            _ => None,
        }
    }

    /// The address that a value was loaded from, if loading it again here would give the same.
    pub(super) fn reloadable_address(&self, value: Value) -> Option<Address> {
        match self.func.node_of(value) {
            Node::Load { mem, address } if self.load_epochs[value] == self.memory_epoch => {
                Some(self.address(address, mem))
            }
            Node::Bitcast { value } => self.reloadable_address(value),
            _ => None,
        }
    }

    /// Where the first `bytes` of a vector are in memory, if it is a piece of a load that could be repeated here.
    pub(super) fn address_of_piece(&self, mut value: Value, bytes: u32) -> Option<Address> {
        let mut offset = 0;
        loop {
            let ty = self.ty(value);
            let (mem, address, loaded_bytes) = match self.func.node_of(value) {
                Node::Load { mem, address } => (mem, address, ty.bytes()),
                Node::LoadPart { mem, bytes, address } => (mem, address, bytes.into()),
                Node::Bitcast { value: source } => {
                    value = source;
                    continue;
                }
                Node::Part { number, vector } => {
                    (value, offset) = (vector, offset + u32::from(number) * ty.bytes());
                    continue;
                }
                Node::Shuffle { pattern, a, .. } => {
                    let (first, end) = (offset / ty.lane_bytes(), (offset + bytes).div_ceil(ty.lane_bytes()));
                    let lanes = self.func.pattern(pattern).get(first as usize..end as usize)?;
                    let start = u32::from(lanes[0]);
                    let is_run =
                        lanes.iter().zip(start..).all(|(&lane, next)| next < ty.lane_count() && next == lane.into());
                    if !is_run {
                        return None;
                    }
                    (value, offset) = (a, start * ty.lane_bytes() + offset % ty.lane_bytes());
                    continue;
                }
                _ => return None,
            };
            let can_repeat = self.load_epochs[value] == self.memory_epoch && offset + bytes <= loaded_bytes;
            return can_repeat.then(|| self.address(address, mem.advanced(offset as i32)));
        }
    }
}
