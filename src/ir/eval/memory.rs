//! The evaluator's address space: separate blocks, with a check on every access.

use std::collections::BTreeMap;

/// No machine's pages are smaller, so an access that is safe here is safe on all.
const PAGE: u64 = 4096;
/// What undefined bytes hold. As a pointer it is wild, and as a float it is absurd.
pub(super) const GARBAGE: u8 = 0xdb;

struct Allocation {
    bytes: Vec<u8>,
    writable: bool,
    /// The addresses that a load may touch. Those outside `bytes` hold garbage.
    readable: std::ops::Range<u64>,
}

pub(crate) struct Memory {
    allocations: BTreeMap<u64, Allocation>,
    next: u64,
}

impl Default for Memory {
    fn default() -> Self {
        // Above 32 bits, so that an address that is cut short is wild.
        Self { allocations: BTreeMap::new(), next: 1 << 40 }
    }
}

impl Memory {
    /// Adds a host's buffer, which ends where a page does.
    pub(crate) fn add_buffer(&mut self, bytes: Vec<u8>) -> u64 {
        let start = self.next + (bytes.len() as u64).wrapping_neg() % PAGE;
        self.insert(start, Allocation { readable: self.next..start + bytes.len() as u64, bytes, writable: true })
    }

    /// Adds a variable or a stack slot, around which a wide load finds other memory.
    pub(super) fn add(&mut self, bytes: Vec<u8>, writable: bool) -> u64 {
        let start = self.next + PAGE;
        self.insert(start, Allocation { readable: self.next..start + bytes.len() as u64 + PAGE, bytes, writable })
    }

    fn insert(&mut self, start: u64, allocation: Allocation) -> u64 {
        self.next = allocation.readable.end.next_multiple_of(PAGE) + PAGE;
        self.allocations.insert(start, allocation);
        start
    }

    /// Takes away what was added at `address`.
    pub(crate) fn remove(&mut self, address: u64) -> Vec<u8> {
        self.allocations.remove(&address).map_or(Vec::new(), |allocation| allocation.bytes)
    }

    pub(super) fn protect(&mut self, address: u64) {
        self.allocations.entry(address).and_modify(|allocation| allocation.writable = false);
    }

    pub(super) fn read(&self, address: u64, length: usize) -> Result<Vec<u8>, String> {
        let end = address.saturating_add(length as u64);
        let near =
            self.allocations.range(..=address).next_back().into_iter().chain(self.allocations.range(address..).next());
        let mut holders = near.filter(|(_, block)| block.readable.start <= address && end <= block.readable.end);
        let (start, block) =
            holders.next().ok_or_else(|| format!("reads {length} bytes at {address:#x}, which would fault"))?;
        Ok((address..end).map(|at| *block.bytes.get(at.wrapping_sub(*start) as usize).unwrap_or(&GARBAGE)).collect())
    }

    pub(super) fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), String> {
        let block = self.allocations.range_mut(..=address).next_back().filter(|(_, block)| block.writable);
        let place =
            block.and_then(|(start, block)| block.bytes.get_mut((address - start) as usize..)?.get_mut(..bytes.len()));
        let outside = || format!("writes {} bytes at {address:#x}, outside any writable object", bytes.len());
        place.ok_or_else(outside).map(|place| place.copy_from_slice(bytes))
    }
}
