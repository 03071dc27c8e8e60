//! The `cranelift` targets, which take the path of the NEON ones to Cranelift's x86 back end, for SSE4.2.
//!
//! They let any x86 machine run that path, and they check our own x86 back end, with which they share only what a
//! linker needs.

use super::{Helper, Port};
use crate::ir::{Fault, Func, Machine, Module, Symbol};
use crate::isa::protector::CanaryImports;
use crate::isa::target::{InstructionSet, Processor};
use crate::isa::x86::{FLUSH_DENORMAL_BITS, SSE42, X86};
use crate::isa::{AddressPart, Architecture, Backend, Code, Host, Options, Os, Referent, Relocation, Target};
use cranelift_codegen::binemit::Reloc;
use gimli::write::{Address, CommonInformationEntry, FrameDescriptionEntry};

const PORT: Port = Port {
    architecture: target_lexicon::Architecture::X86_64,
    isa_flags: &["has_sse3", "has_ssse3", "has_sse41", "has_sse42", "has_popcnt"],
    vector_registers: 16,
    flush_denormal_bits: FLUSH_DENORMAL_BITS,
    adopt_relocation,
};

/// Its level is below all others, so it is used only when it is named.
static INSTRUCTION_SETS: &[InstructionSet] = &[InstructionSet {
    backend: &CraneliftX86,
    names: &["cranelift"],
    suffix: "cranelift",
    level: 0,
    gangs: super::aarch64::GANGS,
    ..SSE42
}];

fn adopt_relocation(kind: Reloc, relocation: Relocation, code: &mut [u8]) -> Option<Relocation> {
    const LEA: u8 = 0x8d;
    match (kind, relocation.referent) {
        (Reloc::X86CallPCRel4 | Reloc::X86CallPLTRel4, Referent::Callee(_)) => {}
        (Reloc::X86GOTPCRel4, Referent::GotEntry(_)) => {}
        // The opcode of the `mov` stands before the byte that names its operands.
        (Reloc::X86GOTPCRel4, Referent::Address(_)) => code[relocation.offset as usize - 2] = LEA,
        (Reloc::X86PCRel4, Referent::Address(_)) => {}
        _ => return None,
    }
    Some(relocation)
}

pub(super) fn append_helper(code: &mut Code, helper: Helper) {
    code.bytes.extend_from_slice(match helper {
        // push rax; stmxcsr [rsp]; pop rax; ret
        Helper::GetFloatMode => &[0x50, 0x0f, 0xae, 0x1c, 0x24, 0x58, 0xc3],
        // push rdi; ldmxcsr [rsp]; pop rdi; ret
        Helper::SetFloatMode => &[0x57, 0x0f, 0xae, 0x14, 0x24, 0x5f, 0xc3],
        // rdtsc; shl rdx, 32; or rax, rdx; ret
        Helper::Clock => &[0x0f, 0x31, 0x48, 0xc1, 0xe2, 0x20, 0x48, 0x09, 0xd0, 0xc3],
        // mov rax, fs:[0x28]; ret
        Helper::CanarySecret => &[0x64, 0x48, 0x8b, 0x04, 0x25, 0x28, 0, 0, 0, 0xc3],
        // mov al, 8; jmp callee
        Helper::Variadic(_) => &[0xb0, 0x08, 0xe9, 0, 0, 0, 0],
    });
    if let Helper::Variadic(callee) = helper {
        let (offset, referent) = (code.bytes.len() as u32 - 4, Referent::Callee(callee));
        code.relocations.push(Relocation { offset, referent, addend: -4, part: AddressPart::Distance });
    }
}

#[derive(Debug)]
pub(in crate::isa) struct CraneliftX86;

impl Backend for CraneliftX86 {
    fn architecture(&self) -> Architecture {
        Architecture::X86_64
    }

    fn systems(&self) -> &'static [Os] {
        &[Os::Linux, Os::FreeBsd, Os::Android, Os::Darwin]
    }

    fn instruction_sets(&self) -> &'static [InstructionSet] {
        INSTRUCTION_SETS
    }

    fn processors(&self) -> &'static [Processor] {
        &[]
    }

    fn host(&self) -> Option<Host> {
        X86.host()
    }

    fn machine(&self, target: &Target) -> Machine {
        PORT.machine(target)
    }

    fn compile(&self, func: &Func, module: &Module, target: &Target, options: &Options) -> Result<Code, Fault> {
        PORT.compile(func, module, target, options)
    }

    #[cfg(feature = "disassembler")]
    fn disassemble(&self, code: &Code, module: &Module, syntax: crate::isa::Syntax) -> String {
        X86.disassemble(code, module, syntax)
    }

    #[cfg(feature = "objects")]
    fn object_facts(&self) -> crate::isa::ObjectFacts {
        X86.object_facts()
    }

    #[cfg(feature = "objects")]
    fn relocation_flags(&self, relocation: &Relocation, format: object::BinaryFormat) -> object::RelocationFlags {
        X86.relocation_flags(relocation, format)
    }

    fn relocate(&self, relocation: &Relocation, code: &mut [u8], code_address: usize, referent_address: usize) {
        X86.relocate(relocation, code, code_address, referent_address);
    }

    fn common_frame_rules(&self) -> CommonInformationEntry {
        PORT.common_frame_rules()
    }

    fn frame_rules(&self, code: &Code, start: Address) -> FrameDescriptionEntry {
        super::frame_rules(code, start)
    }

    fn canary_imports(&self, os: Os) -> CanaryImports {
        X86.canary_imports(os)
    }

    fn import_stub(&self, import: Symbol) -> Code {
        X86.import_stub(import)
    }

    #[cfg(feature = "build")]
    fn forwarder(&self, callee: Symbol) -> Code {
        X86.forwarder(callee)
    }
}
