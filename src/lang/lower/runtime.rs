//! What calls the C library or the task system: `print`, `assert`, `new`, `delete`, `launch` and `sync`.

use super::Lowerer;
use super::places::{Location, Memory};
use crate::ir::types::{I32, I64};
use crate::ir::{Conv, Op, Type, Value, Values};
use crate::kernel::{BinaryOp, Scalar, UnaryOp, Write};
use crate::lang::StandardOutput;
use crate::lang::syntax::LAUNCH_DIMENSIONS;
use crate::lang::typed::{Call, Callee, Expr, ExprKind, Function};
use crate::lang::types::{Part, Signature, Ty, Types};
use smallvec::smallvec;

/// What `new` aligns to at least: the widest register.
const HEAP_ALIGN: u32 = 64;
/// A task's block begins with the bits of its mask.
const MASK_BYTES: u32 = 8;
const ADDRESS: Ty = Ty::uniform(Scalar::U64);

/// Where a task's arguments lie in the block that it is given, with the block's size and alignment.
fn task_block(types: &Types, signature: &Signature) -> (Vec<Part>, u64, u32) {
    let (mut size, mut align) = (u64::from(MASK_BYTES), MASK_BYTES);
    let place = |&ty: &Ty| {
        let offset = size.next_multiple_of(types.align(ty).into());
        (size, align) = (offset + types.size(ty), align.max(types.align(ty)));
        Part { ty, offset }
    };
    (signature.params.iter().map(place).collect(), size, align)
}

/// The conversion of `printf` for a type, and the type that it takes.
fn print_conversion(ty: Ty) -> (&'static str, Scalar) {
    match ty.representation() {
        _ if ty.is_pointer() => ("%p", Scalar::U64),
        Scalar::Bool => ("%s", Scalar::Bool),
        Scalar::I8 | Scalar::I16 | Scalar::I32 => ("%d", Scalar::I32),
        Scalar::U8 | Scalar::U16 | Scalar::U32 => ("%u", Scalar::U32),
        Scalar::I64 => ("%lld", Scalar::I64),
        Scalar::U64 => ("%llu", Scalar::U64),
        Scalar::F16 | Scalar::F32 | Scalar::F64 => ("%f", Scalar::F64),
    }
}

impl<'c> Lowerer<'_, 'c, '_> {
    pub(super) fn call_c(&mut self, name: &str, results: &[Type], args: &[Value]) -> Values {
        let symbol = self.cx.linked_symbol(name);
        self.kernel.call(symbol, Conv::C, results, args)
    }

    fn text(&mut self, text: &[u8]) -> Value {
        let symbol = self.cx.text_symbol(text);
        self.kernel.symbol_address(symbol)
    }

    pub(super) fn runtime_call(&mut self, expr: &'c Expr) -> Values {
        match &expr.kind {
            ExprKind::CallC(name, args) => {
                let args: Values = args.iter().map(|arg| self.scalar(arg)).collect();
                let result = (!expr.ty.is_void()).then(|| self.types.register_type(expr.ty));
                return self.call_c(&self.cx.names[*name], result.as_slice(), &args);
            }
            ExprKind::New { count, initializer } => {
                return smallvec![self.allocation(expr.ty, count.as_deref(), initializer.as_deref())];
            }
            ExprKind::Delete(pointer) => self.deletion(pointer),
            ExprKind::Assert(condition, message) => self.assertion(condition, message),
            ExprKind::Launch(call, counts) => self.launch(call, counts),
            ExprKind::Sync => self.sync(),
            _ => unreachable!("other expressions call nothing outside the program"),
        }
        Values::new()
    }

    /// One call of `printf`, so that the lines of several threads do not mix.
    pub(super) fn print(&mut self, format: &[u8], args: &'c [Expr]) {
        let (mut text, mut operands) = (Vec::new(), Vec::new());
        for (position, plain) in format.split(|&byte| byte == b'%').enumerate() {
            text.extend(plain);
            if let Some(arg) = args.get(position) {
                text.extend(self.print_value(arg, &mut operands).bytes());
            }
        }
        operands.insert(0, self.text(&text));
        self.call_c("printf", &[], &operands);
        self.flush();
    }

    /// Flushes standard output alone. Flushing every stream would wait for a thread that is reading one of them.
    fn flush(&mut self) {
        let stream = match self.cx.options.standard_output {
            StandardOutput::Variable(name) => {
                let symbol = self.cx.linked_symbol(name);
                let variable = Memory::at(self.kernel.symbol_address(symbol), ADDRESS);
                self.load(Location::Memory(variable))[0]
            }
            StandardOutput::Function(name) => {
                let descriptor = self.kernel.constant(I32, 1);
                self.call_c(name, &[I64], &[descriptor])[0]
            }
            StandardOutput::Unknown => self.kernel.constant(I64, 0),
        };
        self.call_c("fflush", &[], &[stream]);
    }

    fn text_by(&mut self, condition: Value, texts: [&str; 2]) -> Value {
        let [holds, fails] = texts.map(|text| self.text(text.as_bytes()));
        self.kernel.select(condition, holds, fails)
    }

    /// Gives the format for one value, and adds its operands. A lane that is off stands in double parentheses.
    fn print_value(&mut self, arg: &'c Expr, operands: &mut Vec<Value>) -> String {
        let (conversion, printed) = print_conversion(arg.ty);
        let value = self.scalar(arg);
        let value = self.unsliced(value, arg.ty);
        let value = self.kernel.convert(arg.ty.representation(), printed, value);
        let is_bool = printed == Scalar::Bool;
        if !arg.ty.is_varying() {
            operands.push(if is_bool { self.text_by(value, ["true", "false"]) } else { value });
            return conversion.into();
        }
        for lane in 0..self.kernel.lanes() {
            let (own, is_on) = (self.kernel.lane(value, lane), self.kernel.lane(self.kernel.mask(), lane));
            if is_bool {
                let (word, blank) = (self.text_by(own, ["true", "false"]), self.text(b"_________"));
                operands.push(self.kernel.select(is_on, word, blank));
            } else {
                operands.extend([self.text_by(is_on, ["", "(("]), own, self.text_by(is_on, ["", "))"])]);
            }
        }
        let each = if is_bool { conversion.into() } else { format!("%s{conversion}%s") };
        format!("[{}]", vec![each; self.kernel.lanes() as usize].join(","))
    }

    fn assertion(&mut self, condition: &'c Expr, message: &str) {
        let holds = self.scalar(condition);
        self.abort_unless(holds, message);
    }

    /// Prints a message and aborts, unless a `bool` is true in every lane that is on.
    pub(super) fn abort_unless(&mut self, holds: Value, message: &str) {
        let fails = self.kernel.unary(UnaryOp::Not, Scalar::Bool, holds);
        let fails = self.kernel.any_active(fails);
        let was_cold = self.kernel.set_cold(true);
        self.kernel.begin_if(fails);
        let message = self.text(message.as_bytes());
        self.call_c("puts", &[], &[message]);
        self.flush();
        self.call_c("abort", &[], &[]);
        self.kernel.unreachable();
        self.kernel.restore_cold(was_cold);
        self.kernel.end_if();
    }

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

    fn allocation(&mut self, pointer: Ty, count: Option<&'c Expr>, initializer: Option<&'c Expr>) -> Value {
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
        initializer.into_iter().for_each(|value| self.write(memory, value, Write::Initialize));
        self.pointer_to(memory)
    }

    fn deletion(&mut self, pointer: &'c Expr) {
        let free = if self.cx.options.windows { "_aligned_free" } else { "free" };
        let value = self.scalar(pointer);
        let address = self.behind(value, pointer.ty).address;
        if pointer.ty.is_varying() {
            let (serial, lane) = self.kernel.begin_each_lane();
            let own = self.kernel.lane_at(address, lane);
            self.call_c(free, &[], &[own]);
            self.kernel.end_serial(serial);
        } else {
            self.call_c(free, &[], &[address]);
        }
    }

    pub(super) fn open_task_handle(&mut self) {
        let handle = self.temporary(ADDRESS);
        self.transfer(handle, None, Write::Initialize);
        self.task_handle = Some(handle.address);
    }

    fn launch(&mut self, call: &'c Call, counts: &'c [Expr]) {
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
        let (parts, size, align) = task_block(self.types, &self.types[call.signature]);
        let (size, align) = (self.kernel.constant(I64, size), self.kernel.constant(I32, align.into()));
        let block = Memory::at(self.call_c("ISPCAlloc", &[I64], &[handle, size, align])[0], ADDRESS);
        let mask = self.kernel.mask_bits(self.kernel.mask());
        self.store(Location::Memory(block), &[mask], Write::Initialize);
        for (&part, arg) in parts.iter().zip(&call.args) {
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
        let block = Memory::at(params[0], ADDRESS);
        if !task.unmasked {
            let bits = self.load(Location::Memory(block))[0];
            let mask = self.kernel.mask_from_bits(bits);
            self.kernel.start_with_mask(mask);
        }
        let (parts, ..) = task_block(self.types, &self.types[task.signature]);
        let argument = |part: Part| {
            let shared = self.part_of(block, part);
            if !part.ty.is_aggregate() {
                return self.load(Location::Memory(shared))[0];
            }
            let own = self.temporary(part.ty);
            self.transfer(own, Some(shared), Write::Initialize);
            own.address
        };

        parts.into_iter().map(argument).chain(params[1..].iter().copied()).collect()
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
