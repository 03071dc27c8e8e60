//! `print` and `assert`, which write to C's standard output.

use super::Lowerer;
use super::places::{Location, Memory};
use super::runtime::ADDRESS;
use crate::abi::{self, CConvention};
use crate::ir::Value;
use crate::ir::types::{I32, I64};
use crate::kernel::{Scalar, UnaryOp};
use crate::lang::typed::Expr;
use crate::lang::types::Ty;
use crate::lang::{StandardOutput, Unit};
use crate::source::Trap;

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
    /// The address of constant text.
    fn text(&mut self, text: &[u8]) -> Value {
        let symbol = self.cx.text_symbol(text);
        self.kernel.symbol_address(symbol)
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
        if self.cx.options.c_convention == CConvention::AppleArm {
            operands = self.on_stack(&operands);
        }
        operands.insert(0, self.text(&text));
        self.call_c("printf", &[], &operands);
        self.flush();
    }

    /// Apple's systems on Arm pass each variadic argument in a word of the stack. So these become integers, and follow
    /// padding for the registers that the format leaves.
    fn on_stack(&mut self, operands: &[Value]) -> Vec<Value> {
        let mut words = vec![self.kernel.constant(I64, 0); abi::ARGUMENT_REGISTERS - 1];
        for &operand in operands {
            words.push(match self.kernel.ty(operand) {
                I32 => self.kernel.convert(Scalar::U32, Scalar::U64, operand),
                _ => self.kernel.reinterpret(I64, operand),
            });
        }
        words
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

    fn choose_text(&mut self, condition: Value, texts: [&str; 2]) -> Value {
        let [holds, fails] = texts.map(|text| self.text(text.as_bytes()));
        self.kernel.select(condition, holds, fails)
    }

    /// Gives the format for one value, and adds its operands. A lane that is off stands in double parentheses.
    fn print_value(&mut self, arg: &'c Expr, operands: &mut Vec<Value>) -> String {
        let (conversion, printed) = print_conversion(arg.ty);
        let value = self.scalar(arg);
        let value = self.plain_address(value, arg.ty);
        let value = self.kernel.convert(arg.ty.representation(), printed, value);
        let is_bool = printed == Scalar::Bool;
        if !arg.ty.is_varying() {
            operands.push(if is_bool { self.choose_text(value, ["true", "false"]) } else { value });
            return conversion.into();
        }
        for lane in 0..self.kernel.lanes() {
            let (own, is_on) = (self.kernel.lane(value, lane), self.kernel.lane(self.kernel.mask(), lane));
            if is_bool {
                let (word, blank) = (self.choose_text(own, ["true", "false"]), self.text(b"_________"));
                operands.push(self.kernel.select(is_on, word, blank));
            } else {
                operands.extend([self.choose_text(is_on, ["", "(("]), own, self.choose_text(is_on, ["", "))"])]);
            }
        }
        let each = if is_bool { conversion.into() } else { format!("%s{conversion}%s") };
        format!("[{}]", vec![each; self.kernel.lanes() as usize].join(","))
    }

    pub(super) fn assertion(&mut self, condition: &'c Expr, message: &str) {
        let holds = self.scalar(condition);
        self.abort_unless(holds, message);
    }

    /// Prints a message and aborts, unless a `bool` is true in every lane that is on.
    pub(super) fn abort_unless(&mut self, holds: Value, message: &str) {
        let fails = self.kernel.unary(UnaryOp::Not, Scalar::Bool, holds);
        let fails = self.kernel.any_active(fails);
        let was_cold = self.kernel.set_cold(true);
        self.kernel.begin_if(fails);
        let text = self.cx.text_symbol(message.as_bytes());
        if self.cx.options.unit == Unit::Closed {
            self.kernel.report_failure(Trap::Assertion, Some(text));
        }
        let message = self.kernel.symbol_address(text);
        self.call_c("puts", &[], &[message]);
        self.flush();
        self.call_c("abort", &[], &[]);
        self.kernel.unreachable();
        self.kernel.restore_cold(was_cold);
        self.kernel.end_if();
    }
}
