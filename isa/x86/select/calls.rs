//! Entering and leaving functions, calls, and the other operations that have effects.

use super::{NotLegal, Selected, Selector, class_of, operation_size};
use crate::ir::{self, Combine, Conv, Locality, Mem, Node, Op, Type, TypeExt, Value};
use crate::isa::x86::body::FixedRegs;
use crate::isa::x86::convention::{Assignment, Convention, Passed, Shape, WINDOWS_ARGUMENTS};
use crate::isa::x86::inst::{Address, Anchor, Condition, Detail, Inst};
use crate::isa::x86::opcodes::Opcode::{self, *};
use crate::isa::x86::registers::{GENERAL, RAX, RDX, Reg, VECTOR};
use crate::isa::x86::transfer::{load, store};
use smallvec::SmallVec;

impl Selector<'_> {
    fn shape(&self, value: Value) -> Shape {
        let ty = self.ty(value);
        Shape { class: class_of(ty), bytes: if ty.is_mask() { 8 } else { ty.bytes() as u8 } }
    }

    fn shapes(&self, values: &[Value]) -> SmallVec<[Shape; 8]> {
        values.iter().map(|&value| self.shape(value)).collect()
    }

    fn own_convention(&self) -> Convention {
        Convention::new(self.func.conv(), self.target.os)
    }

    fn own_arguments(&self) -> Assignment {
        self.own_convention().arguments(&self.shapes(self.func.params(self.func.entry())))
    }

    /// Stores the values that are passed on the stack, and gives the fixed registers of the others.
    fn send(&mut self, values: &[Value], assignment: &Assignment, stack: Anchor) -> FixedRegs {
        let mut fixed = FixedRegs::default();
        for (&value, &passed) in values.iter().zip(&assignment.values) {
            match passed {
                Passed::InRegister(reg) => fixed.add_use(self.reg(value), reg),
                Passed::OnStack(offset) => {
                    self.push(store(self.reg(value), self.shape(value).bytes).at(Address::at(stack, offset as i32)));
                }
            }
        }
        fixed
    }

    /// Adds an instruction that defines the values that are passed in registers, and then loads the others.
    fn receive(&mut self, inst: Inst, mut fixed: FixedRegs, values: &[Value], assignment: &Assignment, stack: Anchor) {
        for (&value, &passed) in values.iter().zip(&assignment.values) {
            if let Passed::InRegister(reg) = passed {
                self.regs[value] = self.new_reg(reg.class(), operation_size(self.ty(value)));
                fixed.add_def(self.reg(value), reg);
            }
        }
        self.push_with_fixed(inst, fixed);
        for (&value, &passed) in values.iter().zip(&assignment.values) {
            if let Passed::OnStack(offset) = passed {
                let Shape { class, bytes } = self.shape(value);
                self.regs[value] = self.make(load(class, bytes).at(Address::at(stack, offset as i32)));
            }
        }
    }

    /// The upper halves of the vector registers are cleared on the way to C, unless they hold something that is sent.
    fn upper_halves(&self, conv: Conv, sent: &[Value]) -> Detail {
        let sends_wide_vector = sent.iter().any(|&value| self.shape(value).bytes > 16);
        if conv == Conv::Lanes || sends_wide_vector { Detail::None } else { Detail::ClearUpperHalves }
    }

    pub(super) fn entry(&mut self) {
        let params = self.func.params(self.func.entry());
        self.receive(Inst::new(Entry, 0), FixedRegs::default(), params, &self.own_arguments(), Anchor::Incoming);
    }

    pub(super) fn leave(&mut self, results: &[Value]) {
        let assignment = self.own_convention().results(&self.own_arguments(), &self.shapes(results));
        let fixed = self.send(results, &assignment, Anchor::Incoming);
        self.push_with_fixed(Inst::new(Return, 0).with_detail(self.upper_halves(self.func.conv(), results)), fixed);
    }

    fn call(&mut self, inst: Inst, conv: Conv, args: &[Value], results: &[Value]) {
        let convention = Convention::new(conv, self.target.os);
        let arguments = convention.arguments(&self.shapes(args));
        let returned = convention.results(&arguments, &self.shapes(results));
        self.body.outgoing_bytes = self.body.outgoing_bytes.max(returned.stack_bytes);
        let mut fixed = self.send(args, &arguments, Anchor::Outgoing);
        fixed.clobbers = convention.clobbers();

        // Any C function may be variadic. On Windows it then looks for floats in the general registers, and on
        // System V it is told in `rax` how many vector registers are in use.
        if convention.is_windows && conv == Conv::C {
            for (&arg, reg) in args.iter().zip(WINDOWS_ARGUMENTS) {
                if self.ty(arg).is_float() {
                    fixed.add_use(self.out_of_vector(self.ty(arg), self.reg(arg)), reg);
                }
            }
        } else if !convention.is_windows && conv != Conv::Lanes {
            let is_in_vector = |passed: &&Passed| matches!(passed, Passed::InRegister(reg) if reg.class() == VECTOR);
            let count = arguments.values.iter().filter(is_in_vector).count();
            fixed.add_use(self.integer_constant(count as u64), RAX);
        }
        self.receive(inst.with_detail(self.upper_halves(conv, args)), fixed, results, &returned, Anchor::Outgoing);
    }

    /// Selects an operation of the classes `Barrier` and `Pinned`, and gives its results their registers.
    pub(super) fn effect(&mut self, inst: ir::Inst, ty: Type) -> Selected<()> {
        // The float mode can be read and written only through memory.
        let scratch = Address::at(Anchor::Scratch, 0);
        let results = self.func.results(inst);
        match (self.func.op(inst), &self.func.args(inst)[..]) {
            (Op::Call(callee, conv), args) => {
                self.call(Inst::new(CallSymbol, 0).at(Address::at(Anchor::Symbol(callee), 0)), conv, args, results);
                return Ok(());
            }
            (Op::CallIndirect(conv), &[callee, ref args @ ..]) => {
                self.call(Inst::new(Call, 4).b(self.reg(callee)), conv, args, results);
                return Ok(());
            }
            (Op::Tile(op), args) => {
                self.tile(op, args);
                return Ok(());
            }
            // These only tell the passes something.
            (Op::Distinct | Op::Unroll(_), _) => return Ok(()),
            _ => {}
        }
        match (self.func.node(inst), results) {
            (Node::AtomicSwap { address, value }, &[old]) => self.regs[old] = self.exchange(Xchg, address, value),
            (Node::Atomic { combine: Combine::Add, address, value }, &[old]) => {
                self.regs[old] = self.exchange(Xadd, address, value);
            }
            (Node::AtomicCas { address, expected, new }, &[old]) => {
                self.regs[old] = self.compare_and_swap(ty, address, expected, new);
            }
            (Node::Fence {}, _) => self.push(Inst::new(Mfence, 0)),
            (Node::Clock {}, &[cycles]) => self.regs[cycles] = self.read_clock(),
            (Node::Random {}, &[number, is_valid]) => {
                self.regs[number] = self.make(Inst::new(Rdrand, operation_size(ty)));
                self.regs[is_valid] = self.set(Condition::BELOW);
            }
            (Node::Alloca { bytes }, &[address]) => self.regs[address] = self.unary(Alloca, 8, self.reg(bytes)),
            (Node::GetFloatMode {}, &[mode]) => {
                self.push(Inst::new(Stmxcsr, 4).at(scratch));
                self.regs[mode] = self.make(load(GENERAL, 4).at(scratch));
            }
            (Node::SetFloatMode { mode }, _) => {
                self.push(store(self.reg(mode), 4).at(scratch));
                self.push(Inst::new(Ldmxcsr, 4).at(scratch));
            }
            (Node::Prefetch { locality, address }, _) => {
                let opcode = match locality {
                    Locality::L1 | Locality::Write => Prefetcht0,
                    Locality::L2 => Prefetcht1,
                    Locality::L3 => Prefetcht2,
                    Locality::Once => Prefetchnta,
                };
                self.push(Inst::new(opcode, 4).at(self.address(address, Mem::default())));
            }
            _ => return Err(NotLegal),
        }
        Ok(())
    }

    /// An atomic instruction that changes memory by a value, and gives its old contents.
    fn exchange(&mut self, opcode: Opcode, pointer: Value, value: Value) -> Reg {
        let inst = Inst::new(opcode, self.ty(value).bytes() as u8).a(self.reg(value));
        self.make(inst.at(self.address(pointer, Mem::default())))
    }

    /// Gives the old contents of memory.
    fn compare_and_swap(&mut self, ty: Type, pointer: Value, expected: Value, new: Value) -> Reg {
        let old = self.new_reg(GENERAL, 8);
        let mut fixed = FixedRegs::default();
        fixed.add_use(self.reg(expected), RAX);
        fixed.add_def(old, RAX);
        let address = self.address(pointer, Mem::default());
        self.push_with_fixed(Inst::new(Cmpxchg, ty.bytes() as u8).a(self.reg(new)).at(address), fixed);
        old
    }

    fn read_clock(&mut self) -> Reg {
        let (low, high) = (self.new_reg(GENERAL, 8), self.new_reg(GENERAL, 8));
        let mut fixed = FixedRegs::default();
        fixed.add_def(low, RAX);
        fixed.add_def(high, RDX);
        self.push_with_fixed(Inst::new(Rdtsc, 0), fixed);
        let high = self.unary_imm(Shl_imm, 8, high, 32);
        self.binary(Or, 8, high, low)
    }
}
