//! `new` and `delete`. A varying one calls the C library once for each lane that is on.

use super::Lowerer;
use super::places::{Location, Memory};
use super::runtime::ADDRESS;
use crate::ir::Value;
use crate::ir::types::I64;
use crate::kernel::{BinaryOp, Scalar, Write};
use crate::lang::typed::Expr;
use crate::lang::types::Ty;

/// What `new` aligns to at least: the widest register.
const HEAP_ALIGN: u32 = 64;

impl<'c> Lowerer<'_, 'c, '_> {
    /// Gives null if there is no memory.
    fn allocate(&mut self, ty: Ty, count: Value) -> Value {
        let bytes = self.with_constant(BinaryOp::Mul, Scalar::U64, count, self.types.size(ty));
        let align = self.kernel.constant(I64, self.types.align(ty).max(HEAP_ALIGN).into());
        if self.cx.options.windows {
            return self.call_c("_aligned_malloc", &[I64], &[bytes, align])[0];
        }
        let result = self.temporary(ADDRESS);
        self.transfer(result, None, Write::Initialize);
        self.call_c("posix_memalign", &[], &[result.address, align, bytes]);
        self.load(Location::Memory(result))[0]
    }

    pub(super) fn allocation(&mut self, pointer: Ty, count: Option<&'c Expr>, initializer: Option<&'c Expr>) -> Value {
        let (ty, register) = (self.types.target(pointer).unwrap_or(Ty::VOID), self.types.register_type(pointer));
        let count = count.map(|count| self.scalar(count)).unwrap_or_else(|| self.kernel.constant(register, 1));
        let address = if pointer.is_varying() {
            let addresses = self.kernel.variable(register);
            let (serial, lane) = self.kernel.begin_each_lane();
            let own_count = self.kernel.lane_at(count, lane);
            let own = self.allocate(ty, own_count);
            let own = self.kernel.broadcast(Scalar::U64, own);
            self.kernel.set(addresses, own, Write::Assign);
            self.kernel.end_serial(serial);
            self.kernel.get(addresses)
        } else {
            self.allocate(ty, count)
        };
        let memory = Memory::at(address, ty);
        if let Some(value) = initializer {
            self.write(memory, value, Write::Initialize);
        }
        self.pointer_to(memory)
    }

    pub(super) fn deletion(&mut self, pointer: &'c Expr) {
        let free = if self.cx.options.windows { "_aligned_free" } else { "free" };
        let value = self.scalar(pointer);
        let address = self.memory_at_pointer(value, pointer.ty).address;
        if pointer.ty.is_varying() {
            let (serial, lane) = self.kernel.begin_each_lane();
            let own = self.kernel.lane_at(address, lane);
            self.call_c(free, &[], &[own]);
            self.kernel.end_serial(serial);
        } else {
            self.call_c(free, &[], &[address]);
        }
    }
}
