//! The back end for AArch64 with NEON, as every processor of Armv8.0-A has it.

#[cfg(feature = "disassembler")]
mod disassemble;
#[cfg(target_arch = "aarch64")]
pub(in crate::isa) mod host;
mod linking;
#[cfg(feature = "objects")]
mod objects;
mod targets;

#[cfg(feature = "cranelift-x86")]
pub(super) use targets::GANGS;

use super::Port;
use crate::ir::{Fault, Func, Machine, Module, Symbol};
use crate::isa::protector::CanaryImports;
use crate::isa::target::{InstructionSet, Processor};
use crate::isa::{Architecture, Backend, Code, Host, Options, Os, Relocation, Target};
use gimli::write::{Address, CommonInformationEntry, FrameDescriptionEntry};
use target_lexicon::Aarch64Architecture;

/// The bit of `FPCR` that flushes denormal operands and results.
const FLUSH_TO_ZERO: u32 = 1 << 24;

const PORT: Port = Port {
    architecture: target_lexicon::Architecture::Aarch64(Aarch64Architecture::Aarch64),
    isa_flags: &[],
    vector_registers: 32,
    flush_denormal_bits: FLUSH_TO_ZERO,
    adopt_relocation: linking::adopt_relocation,
};

#[derive(Debug)]
pub(in crate::isa) struct Aarch64;

impl Backend for Aarch64 {
    fn architecture(&self) -> Architecture {
        Architecture::Aarch64
    }

    fn systems(&self) -> &'static [Os] {
        &[Os::Linux, Os::FreeBsd, Os::Android, Os::Darwin, Os::Ios, Os::IosSimulator]
    }

    fn instruction_sets(&self) -> &'static [InstructionSet] {
        targets::INSTRUCTION_SETS
    }

    fn processors(&self) -> &'static [Processor] {
        targets::PROCESSORS
    }

    fn host(&self) -> Option<Host> {
        cfg!(target_arch = "aarch64").then_some(Host { features: targets::FEATURES, costs: targets::COSTS })
    }

    fn machine(&self, target: &Target) -> Machine {
        PORT.machine(target)
    }

    fn compile(&self, func: &Func, module: &Module, target: &Target, options: &Options) -> Result<Code, Fault> {
        PORT.compile(func, module, target, options)
    }

    #[cfg(feature = "disassembler")]
    fn disassemble(&self, code: &Code, module: &Module, _: crate::isa::Syntax) -> String {
        disassemble::listing(code, module)
    }

    #[cfg(feature = "objects")]
    fn object_facts(&self) -> crate::isa::ObjectFacts {
        objects::OBJECT_FACTS
    }

    #[cfg(feature = "objects")]
    fn relocation_flags(&self, relocation: &Relocation, format: object::BinaryFormat) -> object::RelocationFlags {
        objects::relocation_flags(relocation, format)
    }

    fn call_reach(&self) -> usize {
        linking::CALL_REACH
    }

    fn relocate(&self, relocation: &Relocation, code: &mut [u8], code_address: usize, referent_address: usize) {
        linking::relocate(relocation, code, code_address, referent_address);
    }

    fn common_frame_rules(&self) -> CommonInformationEntry {
        PORT.common_frame_rules()
    }

    fn frame_rules(&self, code: &Code, start: Address) -> FrameDescriptionEntry {
        super::frame_rules(code, start)
    }

    fn canary_imports(&self, _: Os) -> CanaryImports {
        CanaryImports { secret: Some("__stack_chk_guard"), failure: Some("__stack_chk_fail") }
    }

    fn import_stub(&self, import: Symbol) -> Code {
        linking::import_stub(import)
    }

    #[cfg(feature = "build")]
    fn forwarder(&self, callee: Symbol) -> Code {
        linking::forwarder(callee)
    }
}
