//! Code that is not compiled from a function: import stubs, and the parts of a dispatcher.

use super::encode::Opcode::*;
use super::encode::{self, CALL, JUMP, Reach, encode};
use super::features::{CPUID_BITS, Features, Word};
use super::inst::{Address, Anchor, Condition, GENERAL, Inst, Reg};
use crate::ir::Symbol;
use crate::isa::{Code, FrameStep, Referent, Relocation, Target};

const fn general(number: usize) -> Reg {
    Reg::new(number, GENERAL)
}

const RAX: Reg = general(0);
const RCX: Reg = general(1);
const RDX: Reg = general(2);
const RBX: Reg = general(3);
const R10: Reg = general(10);
const R11: Reg = general(11);

impl Code {
    fn put(&mut self, inst: Inst) {
        if let (Some(at), Some(memory)) = (encode(&mut self.bytes, &inst, false), inst.memory) {
            let to = match memory.anchor {
                Anchor::GotEntry(symbol) => Referent::GotEntry(symbol),
                Anchor::Symbol(symbol) => Referent::Address(symbol),
                _ => Referent::Constants,
            };
            self.relocations.push(Relocation { at: at as u32, to, addend: at as i32 - self.bytes.len() as i32 });
        }
    }

    /// Appends a call or a jump to a function.
    fn transfer(&mut self, opcode: u8, to: Symbol) {
        self.bytes.extend_from_slice(&[opcode, 0, 0, 0, 0]);
        self.relocations.push(Relocation { at: self.bytes.len() as u32 - 4, to: Referent::Callee(to), addend: -4 });
    }

    /// Appends code that runs only if a condition does not hold.
    fn unless(&mut self, condition: Condition, body: impl FnOnce(&mut Self)) {
        encode::jump(&mut self.bytes, Some(condition), 0, Reach::Long);
        let start = self.bytes.len();
        body(self);
        let distance = (self.bytes.len() - start) as i32;
        self.bytes[start - 4..start].copy_from_slice(&distance.to_le_bytes());
    }

    fn compare(&mut self, reg: Reg, imm: u32) {
        self.put(Inst::new(Cmp_imm, 4).b(reg).imm(imm as i32));
    }

    fn update(&mut self, opcode: encode::Opcode, reg: Reg, imm: u32) {
        self.put(Inst::new(opcode, 4).dst(reg).b(reg).imm(imm as i32));
    }

    fn cpuid(&mut self, leaf: u32, subleaf: u32) {
        encode::move_immediate(&mut self.bytes, RAX, leaf.into());
        encode::move_immediate(&mut self.bytes, RCX, subleaf.into());
        self.put(Inst::new(Cpuid, 0));
    }
}

fn variable(symbol: Symbol) -> Address {
    Address::at(Anchor::Symbol(symbol), 0)
}

/// Set in the remembered features once they are known.
const KNOWN: u32 = 1 << 30;
/// The remembered features before that. It is not zero, so that the variable lies with the initialised data, near
/// the code.
pub(crate) const UNPROBED: i32 = i32::MIN;

/// Jumps to an import, through its entry in the table of addresses.
pub(crate) fn import_stub(import: Symbol) -> Code {
    let mut code = Code::default();
    code.put(Inst::new(Jmp, 4).at(Address::at(Anchor::GotEntry(import), 0)));
    code
}

/// Jumps to another function, with every register as its caller left it.
#[cfg(feature = "build")]
pub(crate) fn forwarder(callee: Symbol) -> Code {
    let mut code = Code::default();
    code.transfer(JUMP, callee);
    code
}

/// A function that finds the features of the processor and the system, and stores them in a 32-bit variable.
/// It changes no register but `r10` and `r11`, so it can run between a caller and its callee.
pub(crate) fn feature_probe(features: Symbol) -> Code {
    const SAVED: [u8; 4] = [0, 1, 2, 3];
    const OSXSAVE: u32 = 1 << 27;
    let mut code = Code::default();
    for reg in SAVED {
        encode::push(&mut code.bytes, reg);
        code.unwind.push((code.bytes.len() as u32, FrameStep::Push(reg)));
    }
    encode::move_immediate(&mut code.bytes, R11, Features::DETECTABLE.0 | u64::from(KNOWN));
    for rows in CPUID_BITS.chunk_by(|a, b| a.0 == b.0) {
        // `r10` gets the word, or zero if the processor does not have it.
        encode::move_immediate(&mut code.bytes, R10, 0);
        match rows[0].0 {
            Word::Cpuid { leaf, subleaf, register } => {
                code.cpuid(leaf & 0x8000_0000, 0);
                code.compare(RAX, leaf);
                code.unless(Condition::BELOW, |code| {
                    code.cpuid(leaf, subleaf);
                    code.put(Inst::new(Mov, 4).dst(R10).b([RAX, RBX, RCX, RDX][usize::from(register)]));
                });
            }
            Word::SavedState => {
                code.cpuid(1, 0);
                code.put(Inst::new(Test_imm, 4).b(RCX).imm(OSXSAVE as i32));
                code.unless(Condition::EQUAL, |code| {
                    encode::move_immediate(&mut code.bytes, RCX, 0);
                    code.put(Inst::new(Xgetbv, 0));
                    code.put(Inst::new(Mov, 4).dst(R10).b(RAX));
                });
            }
        }
        code.put(Inst::new(Not, 4).dst(R10).b(R10));
        for &(_, bits, feature) in rows {
            code.put(Inst::new(Test_imm, 4).b(R10).imm(bits as i32));
            code.unless(Condition::EQUAL, |code| code.update(And_imm, R11, !feature.0 as u32));
        }
    }
    code.put(Inst::new(Mov_store, 4).a(R11).at(variable(features)));
    SAVED.iter().rev().for_each(|&reg| encode::pop(&mut code.bytes, reg));
    code.put(Inst::new(Ret, 0));
    code
}

/// The symbols that the dispatchers of a module share.
pub(crate) struct DispatchState {
    /// The [`feature_probe`].
    pub(crate) probe: Symbol,
    pub(crate) features: Symbol,
    /// A 32-bit variable: the highest [`Isa::level`](super::target::Isa::level) that may be chosen.
    pub(crate) cap: Symbol,
}

/// Jumps to the first of `choices` that the processor runs and the cap allows, or else traps.
/// The last choice is taken whatever the cap.
pub(crate) fn dispatcher(state: &DispatchState, choices: &[(Target, Symbol)]) -> Code {
    let mut code = Code::default();
    code.put(Inst::new(Mov, 4).dst(R11).at(variable(state.features)));
    code.put(Inst::new(Test_imm, 4).b(R11).imm(KNOWN as i32));
    code.unless(Condition::NOT_EQUAL, |code| code.transfer(CALL, state.probe));
    code.put(Inst::new(Not, 4).dst(R11).b(R11));
    code.put(Inst::new(Mov, 8).dst(R10).at(Address::at(Anchor::GotEntry(state.cap), 0)));
    for (index, &(target, function)) in choices.iter().enumerate() {
        let needed = target.isa().features.with(target.isa().marks);
        code.put(Inst::new(Test_imm, 4).b(R11).imm(needed.0 as i32));
        code.unless(Condition::NOT_EQUAL, |code| {
            if index + 1 == choices.len() {
                return code.transfer(JUMP, function);
            }
            code.put(Inst::new(Cmp_imm, 4).at(Address::based(R10, 0)).imm(target.isa().level as i32));
            code.unless(Condition::LESS, |code| code.transfer(JUMP, function));
        });
    }
    code.put(Inst::new(Ud2, 0));
    code
}
