//! The back end for x86-64, from SSE2 to AVX-512.
//!
//! A function goes through five stages, none of which imports another:
//!
//! | Stage | What it does |
//! | --- | --- |
//! | [`select`] | Turns wide CLIF into machine instructions on virtual registers, with the help of [`shuffle`] |
//! | [`fold`] | Deletes dead instructions, and folds loads, stores and masks into their users |
//! | [`schedule`] | Interleaves independent chains of instructions |
//! | [`regalloc`] | Replaces the virtual registers, and adds copies, spills and reloads |
//! | [`assemble`] | Adds the frame and the jumps, and has [`encode`] turn each instruction into bytes |
//!
//! They share [`registers`], the table in [`opcodes`], the instructions of [`inst`], and the functions of [`body`].
//! Each of those four imports only the ones before it.

mod assemble;
mod body;
mod buffer;
mod convention;
#[cfg(feature = "disassembler")]
mod disassemble;
mod encode;
mod features;
mod fold;
#[cfg(target_arch = "x86_64")]
pub(super) mod host;
mod inst;
mod legal;
mod linking;
#[cfg(feature = "objects")]
mod objects;
mod opcodes;
mod regalloc;
mod registers;
mod schedule;
mod select;
mod shuffle;
mod stubs;
mod targets;
mod transfer;
mod unwind;

#[cfg(feature = "cranelift-x86")]
pub(super) use targets::{FLUSH_DENORMAL_BITS, SSE42};

use super::protector::CanaryImports;
use super::target::{InstructionSet, Processor};
use super::{Architecture, Backend, Code, Codes, Dispatcher, Host, Options, Os, Relocation, Target, fault_in};
use crate::ir::{Fault, Func, Machine, Module, Symbol};
use gimli::write::{Address, CommonInformationEntry, FrameDescriptionEntry};

#[derive(Debug)]
pub(super) struct X86;

impl Backend for X86 {
    fn architecture(&self) -> Architecture {
        Architecture::X86_64
    }

    fn systems(&self) -> &'static [Os] {
        &[Os::Linux, Os::FreeBsd, Os::Android, Os::PlayStation, Os::Windows, Os::Darwin]
    }

    fn instruction_sets(&self) -> &'static [InstructionSet] {
        targets::INSTRUCTION_SETS
    }

    fn processors(&self) -> &'static [Processor] {
        targets::PROCESSORS
    }

    fn host(&self) -> Option<Host> {
        #[cfg(target_arch = "x86_64")]
        let features = Some(host::features());
        #[cfg(not(target_arch = "x86_64"))]
        let features = None;
        features.map(|features| Host { features, costs: targets::guess_costs(features) })
    }

    #[cfg(target_arch = "x86_64")]
    fn prepare_tiles(&self, target: &Target) -> Result<(), String> {
        if !host::features().has(target.isa().required_features()) {
            return Err(format!("this machine does not have the matrix tiles of {target}"));
        }
        host::ask_for_tiles().map_err(|error| format!("the system does not let this process use matrix tiles: {error}"))
    }

    fn machine(&self, target: &Target) -> Machine {
        targets::machine(target)
    }

    fn compile(&self, func: &Func, module: &Module, target: &Target, options: &Options) -> Result<Code, Fault> {
        let internal_error = |message| fault_in(func, format!("internal error: {message}"));
        let mut body = select::run(func, module, target, options)?;
        let use_counts = fold::run(&mut body, target.features);
        if !options.in_order {
            schedule::run(&mut body, target.features, use_counts);
        }
        regalloc::run(&mut body, target.features, options.check).map_err(internal_error)?;
        let code = assemble::run(func, module, &body, target, options).map_err(|message| fault_in(func, message))?;
        #[cfg(feature = "disassembler")]
        if options.check {
            disassemble::check_features(&code, target).map_err(internal_error)?;
        }
        Ok(code)
    }

    #[cfg(feature = "disassembler")]
    fn disassemble(&self, code: &Code, module: &Module, syntax: super::Syntax) -> String {
        disassemble::listing(code, module, syntax)
    }

    #[cfg(feature = "objects")]
    fn object_facts(&self) -> super::ObjectFacts {
        objects::OBJECT_FACTS
    }

    #[cfg(feature = "objects")]
    fn relocation_flags(&self, relocation: &Relocation, _: object::BinaryFormat) -> object::RelocationFlags {
        objects::relocation_flags(relocation)
    }

    fn relocate(&self, relocation: &Relocation, code: &mut [u8], code_address: usize, referent_address: usize) {
        linking::relocate(relocation, code, code_address, referent_address);
    }

    fn common_frame_rules(&self) -> CommonInformationEntry {
        unwind::common_frame_rules()
    }

    fn frame_rules(&self, code: &Code, start: Address) -> FrameDescriptionEntry {
        unwind::frame_rules(code, start)
    }

    fn windows_unwind_info(&self, code: &Code) -> Option<Vec<u8>> {
        unwind::windows_unwind_info(code)
    }

    fn canary_imports(&self, os: Os) -> CanaryImports {
        linking::canary_imports(os)
    }

    fn import_stub(&self, import: Symbol) -> Code {
        stubs::import_stub(import)
    }

    #[cfg(feature = "build")]
    fn forwarder(&self, callee: Symbol) -> Code {
        stubs::forwarder(callee)
    }

    fn dispatchers(&self, dispatchers: &[Dispatcher], module: &mut Module) -> Codes {
        stubs::dispatchers(dispatchers, module)
    }
}
