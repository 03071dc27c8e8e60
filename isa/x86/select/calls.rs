//! Entering and leaving functions, calls, and the other operations that have effects.

use super::{Selector, class_of, size_of};
use crate::ir::{self, Combine, Conv, Locality, Mem, Op, Type, Value};
use crate::isa::x86::convention::{
    CLEARS_UPPER_HALVES, Convention, Place, Places, RAX, RDX, WINDOWS_GENERALS, general,
};
use crate::isa::x86::encode::Opcode::*;
use crate::isa::x86::inst::{Address, Anchor, Condition, GENERAL, Inst, MASK, NONE, Pinned, Reg, VECTOR};
use crate::isa::x86::transfer::{load, store};
use regalloc2::{Operand, RegClass};
use smallvec::{SmallVec, smallvec};

fn shape(ty: Type) -> (RegClass, u8) {
    (class_of(ty), if class_of(ty) == MASK { 8 } else { ty.bytes() as u8 })
}

impl Selector<'_> {
    fn shapes(&self, values: &[Value]) -> impl Iterator<Item = (RegClass, u8)> + use<> {
        values.iter().map(|&value| shape(self.ty(value))).collect::<SmallVec<[_; 8]>>().into_iter()
    }

    fn own_convention(&self) -> (Convention, Places) {
        let convention = Convention::new(self.func.conv(), self.target.os);
        (convention, convention.arguments(self.shapes(self.func.params(self.func.entry()))))
    }

    /// Stores the values that go on the stack, and gives the operands that pin the others.
    fn send(&mut self, values: &[Value], places: &Places, anchor: Anchor) -> SmallVec<[Operand; 4]> {
        let mut operands = SmallVec::new();
        for (&value, &place) in values.iter().zip(&places.each) {
            match place {
                Place::Register(reg) => operands.push(Operand::reg_fixed_use(self.reg(value), reg)),
                Place::Stack(offset) => {
                    self.push(store(self.reg(value), shape(self.ty(value)).1).at(on_stack(anchor, offset)));
                }
            }
        }
        operands
    }

    /// Adds an instruction that defines values in their places, and loads those that are on the stack.
    fn receive(&mut self, inst: Inst, mut pinned: Pinned, values: &[Value], places: &Places, anchor: Anchor) {
        for (&value, &place) in values.iter().zip(&places.each) {
            if let Place::Register(reg) = place {
                self.regs[value] = self.new_reg(reg.class(), size_of(self.ty(value)));
                pinned.operands.push(Operand::reg_fixed_def(self.reg(value), reg));
                pinned.clobbers.remove(reg);
            }
        }
        self.push_pinned(inst, pinned);
        for (&value, &place) in values.iter().zip(&places.each) {
            if let Place::Stack(offset) = place {
                let (class, bytes) = shape(self.ty(value));
                self.regs[value] = self.make(load(class, bytes).at(on_stack(anchor, offset)));
            }
        }
    }

    fn crossing(&self, conv: Conv, sent: &[Value]) -> i32 {
        let sends_wide = sent.iter().any(|&value| shape(self.ty(value)).1 > 16);
        if conv != Conv::Lanes && !sends_wide { CLEARS_UPPER_HALVES } else { 0 }
    }

    pub(super) fn entry(&mut self) {
        let params = self.func.params(self.func.entry());
        self.receive(Inst::new(Entry, 0), Pinned::default(), params, &self.own_convention().1, Anchor::Incoming);
    }

    pub(super) fn leave(&mut self, results: &[Value]) {
        let (convention, arguments) = self.own_convention();
        let operands = self.send(results, &convention.results(&arguments, self.shapes(results)), Anchor::Incoming);
        let inst = Inst::new(Return, 0).imm(self.crossing(self.func.conv(), results));
        self.push_pinned(inst, Pinned { operands, ..Pinned::default() });
    }

    fn call(&mut self, inst: Inst, conv: Conv, args: &[Value], results: &[Value]) {
        let convention = Convention::new(conv, self.target.os);
        let arguments = convention.arguments(self.shapes(args));
        let returned = convention.results(&arguments, self.shapes(results));
        self.body.outgoing_bytes = self.body.outgoing_bytes.max(returned.stack_bytes);
        let mut operands = self.send(args, &arguments, Anchor::Outgoing);

        // The callee may be variadic.
        let in_vectors = |place: &Place| matches!(place, Place::Register(reg) if reg.class() == VECTOR);
        if conv == Conv::C && convention.windows {
            for (&arg, number) in args.iter().zip(WINDOWS_GENERALS) {
                if self.ty(arg).is_float() {
                    let bits = self.out_of_vector(self.ty(arg), self.reg(arg));
                    operands.push(Operand::reg_fixed_use(bits, general(number)));
                }
            }
        } else if conv != Conv::Lanes && !convention.windows {
            let count = self.integer_constant(arguments.each.iter().filter(|place| in_vectors(place)).count() as u64);
            operands.push(Operand::reg_fixed_use(count, RAX));
        }
        let pinned = Pinned { operands, clobbers: convention.clobbers() };
        self.receive(inst.imm(self.crossing(conv, args)), pinned, results, &returned, Anchor::Outgoing);
    }

    /// Selects an operation of the classes `Barrier` and `Pinned`. Gives [`NONE`] unless it has just one result to set.
    pub(super) fn effect(&mut self, inst: ir::Inst, op: Op, ty: Type, args: &[Value]) -> Option<Reg> {
        let results = self.func.results(inst);
        let scratch = Address::at(Anchor::Scratch, 0);
        match op {
            Op::Call(symbol, conv) => {
                self.call(Inst::new(CallSymbol, 0).at(Address::at(Anchor::Symbol(symbol), 0)), conv, args, results);
            }
            Op::CallIndirect(conv) => self.call(Inst::new(Call, 4).b(self.reg(args[0])), conv, &args[1..], results),
            Op::AtomicSwap | Op::Atomic(Combine::Add) => {
                let (opcode, address) =
                    (if op == Op::AtomicSwap { Xchg } else { Xadd }, self.address(args[0], Mem::default()));
                return Some(self.make(Inst::new(opcode, ty.bytes() as u8).a(self.reg(args[1])).at(address)));
            }
            Op::AtomicCas => {
                let (old, address) = (self.new_reg(GENERAL, 8), self.address(args[0], Mem::default()));
                let operands =
                    smallvec![Operand::reg_fixed_use(self.reg(args[1]), RAX), Operand::reg_fixed_def(old, RAX)];
                let inst = Inst::new(Cmpxchg, ty.bytes() as u8).a(self.reg(args[2])).at(address);
                self.push_pinned(inst, Pinned { operands, ..Pinned::default() });
                return Some(old);
            }
            Op::Fence => self.push(Inst::new(Mfence, 0)),
            Op::Clock => {
                let [low, high] = [(); 2].map(|()| self.new_reg(GENERAL, 8));
                let operands = smallvec![Operand::reg_fixed_def(low, RAX), Operand::reg_fixed_def(high, RDX)];
                self.push_pinned(Inst::new(Rdtsc, 0), Pinned { operands, ..Pinned::default() });
                let high = self.unary_imm(Shl_imm, 8, high, 32);
                return Some(self.binary(Or, 8, high, low));
            }
            Op::Random => {
                self.regs[results[0]] = self.make(Inst::new(Rdrand, size_of(ty)));
                self.regs[results[1]] = self.set(Condition::BELOW);
            }
            Op::Alloca => return Some(self.unary(Alloca, 8, self.reg(args[0]))),
            Op::GetFloatMode => {
                self.push(Inst::new(Stmxcsr, 4).at(scratch));
                return Some(self.make(load(GENERAL, 4).at(scratch)));
            }
            Op::SetFloatMode => {
                self.push(store(self.reg(args[0]), 4).at(scratch));
                self.push(Inst::new(Ldmxcsr, 4).at(scratch));
            }
            Op::Prefetch(locality) => {
                let opcode = match locality {
                    Locality::L1 | Locality::Write => Prefetcht0,
                    Locality::L2 => Prefetcht1,
                    Locality::L3 => Prefetcht2,
                    Locality::Once => Prefetchnta,
                };
                let address = self.address(args[0], Mem::default());
                self.push(Inst::new(opcode, 4).at(address));
            }
            Op::Distinct | Op::Unroll(_) => {}
            _ => return None,
        }
        Some(NONE)
    }
}

fn on_stack(anchor: Anchor, offset: u32) -> Address {
    Address::at(anchor, offset as i32)
}
