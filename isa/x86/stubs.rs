//! Code that is not compiled from a function: import stubs, dispatchers, and the probe that dispatchers share.
//!
//! A stub runs between a caller and its callee, so it changes no register but `r10` and `r11`, which hold no argument.

use super::buffer::CodeBuffer;
use super::encode::Reach;
use super::features::{CPUID_BITS, CpuidRegister, FeatureWord};
use super::inst::{Address, Anchor, Condition, Inst};
use super::opcodes::Opcode::*;
use super::registers::{R10, R11, RAX, RBX, RCX, RDX, physical};
use crate::ir::{Align, Data, Definition, Linkage, Module, Symbol};
use crate::isa::{Code, Codes, Dispatcher, Features, LEVEL_CAP};
use regalloc2::PReg;

/// The bit that is set in the remembered features once they are known.
const KNOWN: u32 = 1 << 30;
/// The remembered features before that. It is not zero, so that the variable lies with the initialised data, near
/// the code.
const UNPROBED: i32 = i32::MIN;

/// The symbols that the dispatchers of a module share.
struct Shared {
    /// The function that [`feature_probe`] writes.
    probe: Symbol,
    /// The 32-bit variable in which it remembers its answer.
    features: Symbol,
    /// The 32-bit variable [`LEVEL_CAP`].
    level_cap: Symbol,
}

pub(super) fn import_stub(import: Symbol) -> Code {
    let mut code = CodeBuffer::default();
    code.put(Inst::new(Jmp, 4).at(Address::at(Anchor::GotEntry(import), 0)));
    code.finish()
}

#[cfg(feature = "build")]
pub(super) fn forwarder(callee: Symbol) -> Code {
    let mut code = CodeBuffer::default();
    code.tail_call(callee);
    code.finish()
}

pub(super) fn dispatchers(dispatchers: &[Dispatcher], module: &mut Module) -> Codes {
    let shared = Shared {
        probe: module.declare("lanelift.probe", Linkage::Local),
        features: module.declare("lanelift.features", Linkage::Local),
        level_cap: module.find(LEVEL_CAP).unwrap_or_else(|| module.declare(LEVEL_CAP, Linkage::Global)),
    };
    module.define(shared.features, integer_variable(UNPROBED));
    module.define(shared.level_cap, integer_variable(i32::MAX));

    let mut codes = Codes::new();
    codes[shared.probe] = Some(feature_probe(shared.features));
    for wanted in dispatchers {
        codes[wanted.symbol] = Some(dispatcher(wanted, &shared));
    }
    codes
}

fn integer_variable(value: i32) -> Definition {
    let bytes = value.to_le_bytes().into();
    Definition::Data(Data { size: 4, bytes, align: Align::of(4), writable: true, pointers: Vec::new() })
}

/// Jumps to the first version that the processor runs and the cap allows. The last is taken whatever the cap. If the
/// processor runs none, it traps.
fn dispatcher(dispatcher: &Dispatcher, shared: &Shared) -> Code {
    let mut code = CodeBuffer::default();
    code.put(Inst::new(Mov, 4).dst(physical(R11)).at(Address::at(Anchor::Symbol(shared.features), 0)));
    code.put(test_bits(R11, KNOWN));
    let is_known = code.skip_if(Condition::NOT_EQUAL, Reach::Long);
    code.call(shared.probe);
    code.land(is_known);

    // From here on, `r11` holds the features that are missing, and `r10` the address of the cap.
    code.put(Inst::new(Not, 4).dst(physical(R11)).b(physical(R11)));
    code.put(Inst::new(Mov, 8).dst(physical(R10)).at(Address::at(Anchor::GotEntry(shared.level_cap), 0)));
    for (index, &(target, function)) in dispatcher.versions.iter().enumerate() {
        code.put(test_bits(R11, target.isa().required_features().0 as u32));
        let lacks_feature = code.skip_if(Condition::NOT_EQUAL, Reach::Long);
        if index + 1 == dispatcher.versions.len() {
            code.tail_call(function);
        } else {
            code.put(Inst::new(Cmp_imm, 4).at(Address::based(physical(R10), 0)).imm(target.isa().level as i32));
            let is_capped = code.skip_if(Condition::LESS, Reach::Long);
            code.tail_call(function);
            code.land(is_capped);
        }
        code.land(lacks_feature);
    }
    code.put(Inst::new(Ud2, 0));
    code.finish()
}

/// A function that finds the features of the processor and the system. It leaves them in `r11` and in a variable.
///
/// It starts from all features, and strikes out each one that lacks any of its bits.
fn feature_probe(variable: Symbol) -> Code {
    const WRITTEN_BY_CPUID: [PReg; 4] = [RAX, RCX, RDX, RBX];
    let mut code = CodeBuffer::default();
    for reg in WRITTEN_BY_CPUID {
        code.push(reg);
    }
    code.move_immediate(R11, Features::DETECTABLE.0 | u64::from(KNOWN));
    for rows in CPUID_BITS.chunk_by(|a, b| a.word == b.word) {
        read_into_r10(&mut code, rows[0].word);
        code.put(Inst::new(Not, 4).dst(physical(R10)).b(physical(R10)));
        for row in rows {
            code.put(test_bits(R10, row.bits));
            let has_all_bits = code.skip_if(Condition::EQUAL, Reach::Long);
            code.update(And_imm, 4, R11, !row.feature.0 as i32);
            code.land(has_all_bits);
        }
    }
    code.put(Inst::new(Mov_store, 4).a(physical(R11)).at(Address::at(Anchor::Symbol(variable), 0)));
    for reg in WRITTEN_BY_CPUID.into_iter().rev() {
        code.pop(reg);
    }
    code.put(Inst::new(Ret, 0));
    code.finish()
}

/// Reads a word, which counts as zero if the processor does not have it.
fn read_into_r10(code: &mut CodeBuffer, word: FeatureWord) {
    /// Set in the numbers of the extended leaves.
    const EXTENDED: u32 = 0x8000_0000;
    /// The bit of leaf 1 that says that `xgetbv` may be used.
    const OSXSAVE: u32 = 1 << 27;

    code.move_immediate(R10, 0);
    match word {
        FeatureWord::Cpuid { leaf, subleaf, register } => {
            // The first leaf of each range gives the number of the last.
            cpuid(code, leaf & EXTENDED, 0);
            code.put(Inst::new(Cmp_imm, 4).b(physical(RAX)).imm(leaf as i32));
            let lacks_leaf = code.skip_if(Condition::BELOW, Reach::Long);
            cpuid(code, leaf, subleaf);
            let answer = match register {
                CpuidRegister::Eax => RAX,
                CpuidRegister::Ebx => RBX,
                CpuidRegister::Ecx => RCX,
                CpuidRegister::Edx => RDX,
            };
            code.put(Inst::new(Mov, 4).dst(physical(R10)).b(physical(answer)));
            code.land(lacks_leaf);
        }
        FeatureWord::SavedState => {
            cpuid(code, 1, 0);
            code.put(test_bits(RCX, OSXSAVE));
            let lacks_xgetbv = code.skip_if(Condition::EQUAL, Reach::Long);
            code.move_immediate(RCX, 0);
            code.put(Inst::new(Xgetbv, 0));
            code.put(Inst::new(Mov, 4).dst(physical(R10)).b(physical(RAX)));
            code.land(lacks_xgetbv);
        }
    }
}

fn cpuid(code: &mut CodeBuffer, leaf: u32, subleaf: u32) {
    code.move_immediate(RAX, leaf.into());
    code.move_immediate(RCX, subleaf.into());
    code.put(Inst::new(Cpuid, 0));
}

/// After this, [`Condition::EQUAL`] holds if none of the bits is set.
fn test_bits(reg: PReg, bits: u32) -> Inst {
    Inst::new(Test_imm, 4).b(physical(reg)).imm(bits as i32)
}
