//! `launch` and `sync`, and how a task receives its arguments.
//!
//! The task system gives each launch a *block* of memory. It begins with the bits of the mask, and the arguments
//! follow.

use super::Lowerer;
use super::places::{Location, Memory};
use super::runtime::ADDRESS;
use crate::ir::types::{I32, I64};
use crate::ir::{Op, Value, Values};
use crate::kernel::{BinaryOp, Scalar, Write};
use crate::lang::syntax::LAUNCH_DIMENSIONS;
use crate::lang::typed::{Call, Callee, Expr, Function};
use crate::lang::types::{Part, Signature, Types};

const MASK_BYTES: u32 = 8;

struct BlockLayout {
    arguments: Vec<Part>,
    size: u64,
    align: u32,
}

impl BlockLayout {
    fn new(types: &Types, signature: &Signature) -> Self {
        let mut layout = Self { arguments: Vec::new(), size: MASK_BYTES.into(), align: MASK_BYTES };
        for &ty in &signature.params {
            let offset = layout.size.next_multiple_of(types.align(ty).into());
            layout.arguments.push(Part { ty, offset });
            layout.size = offset + types.size(ty);
            layout.align = layout.align.max(types.align(ty));
        }
        layout
    }
}

impl<'c> Lowerer<'_, 'c, '_> {
    pub(super) fn open_task_handle(&mut self) {
        let handle = self.temporary(ADDRESS);
        self.transfer(handle, None, Write::Initialize);
        self.task_handle = Some(handle.address);
    }

    pub(super) fn launch(&mut self, call: &'c Call, counts: &'c [Expr]) {
        let Some(handle) = self.task_handle else {
            return self.kernel.refuse(self.kernel.loc(), "`launch` can only stand in the body of a function");
        };
        let mut counts: Values = counts.iter().map(|count| self.scalar(count)).collect();
        counts.resize(LAUNCH_DIMENSIONS, self.kernel.constant(I32, 1));
        let task = match &call.callee {
            Callee::Direct(id) => {
                let symbol = self.cx.function_symbol(*id);
                self.kernel.symbol_address(symbol)
            }
            Callee::Indirect(pointer) => self.scalar(pointer),
        };
        let layout = BlockLayout::new(self.types, &self.types[call.signature]);
        let (size, align) = (self.kernel.constant(I64, layout.size), self.kernel.constant(I32, layout.align.into()));
        let block = Memory::at(self.call_c("ISPCAlloc", &[I64], &[handle, size, align])[0], ADDRESS);
        let mask = self.kernel.mask_bits(self.kernel.mask());
        self.store(Location::Memory(block), &[mask], Write::Initialize);
        for (&part, arg) in layout.arguments.iter().zip(&call.args) {
            let target = self.part_of(block, part);
            self.write(target, arg, Write::Initialize);
        }
        self.call_c("ISPCLaunch", &[], &[handle, task, block.address, counts[0], counts[1], counts[2]]);
    }

    /// Builds the body of a task. It may run on any thread, so it sets the float mode itself, as an export does.
    pub(super) fn in_task_float_mode(&mut self, body: impl FnOnce(&mut Self) -> Values) -> Values {
        if !self.cx.options.flush_denormals {
            return body(self);
        }
        let threads_mode = self.kernel.op(Op::GetFloatMode, I32, &[]);
        let bits = self.cx.options.flush_denormal_bits.into();
        let flushing = self.with_constant(BinaryOp::Or, Scalar::U32, threads_mode, bits);
        self.kernel.effect(Op::SetFloatMode, &[flushing]);
        let results = body(self);
        self.kernel.effect(Op::SetFloatMode, &[threads_mode]);
        results
    }

    /// Takes a task's mask from its block, and gives its arguments followed by its built-in variables.
    pub(super) fn unpack_task(&mut self, task: &Function, params: &[Value]) -> Values {
        let (&block, task_variables) = params.split_first().expect("a task is given its block");
        let block = Memory::at(block, ADDRESS);
        if !task.unmasked {
            let bits = self.load(Location::Memory(block))[0];
            let mask = self.kernel.mask_from_bits(bits);
            self.kernel.start_with_mask(mask);
        }
        let mut args = Values::new();
        for part in BlockLayout::new(self.types, &self.types[task.signature]).arguments {
            let shared = self.part_of(block, part);
            if part.ty.is_aggregate() {
                // All tasks of a launch share the block, and each may change its argument.
                let own = self.temporary(part.ty);
                self.transfer(own, Some(shared), Write::Initialize);
                args.push(own.address);
            } else {
                args.extend(self.load(Location::Memory(shared)));
            }
        }
        args.extend_from_slice(task_variables);
        args
    }

    /// Waits for the tasks that this function has launched, if there are any.
    pub(super) fn sync(&mut self) {
        let Some(address) = self.task_handle else { return };
        let held = Memory::at(address, ADDRESS);
        let handle = self.load(Location::Memory(held))[0];
        let has_launched = self.kernel.convert(Scalar::U64, Scalar::Bool, handle);
        self.kernel.begin_if(has_launched);
        self.call_c("ISPCSync", &[], &[handle]);
        self.transfer(held, None, Write::Initialize);
        self.kernel.end_if();
    }
}
