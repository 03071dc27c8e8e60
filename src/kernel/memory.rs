//! Addresses, loads and stores under the mask.
//!
//! An address is an `i64`, or one for each lane. Every access through a varying address is built as
//! a gather or a scatter, however regular it is: the optimiser finds the pattern.

use super::{Kernel, Scalar};
use crate::ir::types::I64;
use crate::ir::{Align, Mem, Op, TypeExt, Value};

/// Which lanes a write changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Write {
    /// All of them, as the destination held nothing before.
    Initialize,
    /// Those that are on.
    Assign,
}

/// What lies at an address: one value, or one for each lane side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stored {
    Uniform,
    Varying,
}

/// No statement runs with all lanes off, so each access can promise that some lane is on.
fn active() -> Mem {
    Mem { some_active: true, ..Mem::default() }
}

impl Kernel<'_> {
    /// The address of new memory in the function's frame.
    pub(crate) fn slot(&mut self, bytes: u32, align: u32) -> Value {
        let slot = self.func.add_slot(bytes.max(1), Align::of(align.into()));
        self.func.intern(Op::StackAddr(slot), I64)
    }

    pub(crate) fn offset(&mut self, address: Value, bytes: u64) -> Value {
        if bytes == 0 { address } else { self.with_constant(Op::PtrAdd, address, bytes) }
    }

    /// `address + index * stride`, which is varying if either of them is. The index has the integer type `scalar`.
    pub(crate) fn index(&mut self, address: Value, scalar: Scalar, index: Value, stride: u64) -> Value {
        let wide = self.convert(scalar, Scalar::I64, index);
        if !self.is_varying(wide)
            && let Some(bits) = self.constant_bits(wide)
        {
            return self.offset(address, bits.wrapping_mul(stride));
        }
        let bytes = if stride == 1 { wide } else { self.with_constant(Op::Mul, wide, stride) };
        let varying = self.is_varying(address) || self.is_varying(bytes);
        let [address, bytes] =
            [address, bytes].map(|part| if varying { self.broadcast(Scalar::I64, part) } else { part });
        self.apply(Op::PtrAdd, address, bytes)
    }

    /// Where each lane's own element is, in the varying values that a varying address points to.
    fn own_elements(&mut self, addresses: Value, scalar: Scalar) -> Value {
        let offsets = self.lane_numbers(I64, scalar.bytes().into());
        self.apply(Op::PtrAdd, addresses, offsets)
    }

    /// The result is varying if the stored value or the address is.
    pub(crate) fn load(&mut self, scalar: Scalar, stored: Stored, mut address: Value) -> Value {
        let wide = scalar.uniform().lanes(self.lanes());
        let data = if self.is_varying(address) {
            if stored == Stored::Varying {
                address = self.own_elements(address, scalar);
            }
            let base = self.constant(I64, 0);
            self.op(Op::Gather(active(), 1), wide, &[base, address, self.mask])
        } else {
            let ty = if stored == Stored::Varying { wide } else { scalar.uniform() };
            self.op(Op::Load(Mem::default()), ty, &[address])
        };
        self.bytes_to_mask(scalar, data)
    }

    /// The value must be varying if the stored value or the address is.
    pub(crate) fn store(&mut self, scalar: Scalar, stored: Stored, mut address: Value, value: Value, write: Write) {
        let data = self.mask_to_bytes(value);
        if self.is_varying(address) {
            if stored == Stored::Varying {
                address = self.own_elements(address, scalar);
            }
            let base = self.constant(I64, 0);
            self.effect(Op::Scatter(active(), 1), &[data, base, address, self.mask]);
        } else if stored == Stored::Varying && write == Write::Assign && self.mask != self.all_on {
            self.effect(Op::MaskedStore(active()), &[data, address, self.mask]);
        } else {
            self.effect(Op::Store(Mem::default()), &[data, address]);
        }
    }

    /// Promises that any two of these pointer parameters are equal, or lead to different bytes.
    pub(crate) fn distinct(&mut self, pointers: &[Value]) {
        if pointers.len() > 1 {
            self.effect(Op::Distinct, pointers);
        }
    }
}
