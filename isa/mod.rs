//! The back ends, and the seam between them and the rest of the compiler.
//!
//! A [`Target`] names an instruction set, and each instruction set belongs to one [`Backend`]. The passes see a
//! back end only as a [`Machine`]. The object writer and the JIT see it as [`Code`], and ask the back end about
//! whatever in that depends on the architecture. Nothing outside a back end's folder knows more.

mod architecture;
mod code;
mod code_model;
#[cfg(any(feature = "aarch64", target_arch = "aarch64"))]
mod cranelift;
pub(crate) mod debug;
mod features;
mod os;
mod protector;
mod target;
#[cfg(test)]
mod tests;
#[cfg(any(feature = "x86-64", not(target_arch = "aarch64")))]
mod x86;

pub(crate) use architecture::Architecture;
pub(crate) use code::{AddressPart, Code, Codes, Referent, Relocation};
pub(crate) use code_model::CodeModel;
#[cfg(feature = "objects")]
pub(crate) use code_model::is_zero_filled;
#[cfg(target_arch = "aarch64")]
pub(crate) use cranelift::aarch64::host::FloatMode;
pub(crate) use os::Os;
pub(crate) use protector::Canaries;
pub use protector::StackProtector;
pub(crate) use target::Target;
#[cfg(target_arch = "x86_64")]
pub(crate) use x86::host::FloatMode;

use crate::ir::{Costs, Decl, Definition, Fault, Func, Linkage, Machine, Module, Symbol};
use features::Features;
use gimli::write::{Address, CommonInformationEntry, FrameDescriptionEntry};
use protector::CanaryImports;
use target::{InstructionSet, Processor};

/// Every back end in this build: the host's own, and those that Cargo features ask for. The first for an architecture is
/// its default.
const BACKENDS: &[&dyn Backend] = &[
    #[cfg(any(feature = "x86-64", not(target_arch = "aarch64")))]
    &x86::X86,
    #[cfg(any(feature = "aarch64", target_arch = "aarch64"))]
    &cranelift::aarch64::Aarch64,
    #[cfg(feature = "cranelift-x86")]
    &cranelift::x86::CraneliftX86,
];

/// An `int32_t` that a program may set, to keep dispatchers from choosing a higher level of instruction set.
pub(crate) const LEVEL_CAP: &str = "lanelift_max_isa";

/// All that depends on an architecture.
pub(crate) trait Backend: Sync + std::fmt::Debug {
    fn architecture(&self) -> Architecture;

    /// The systems that it writes code for. The first is the default on a host that has none of them.
    fn systems(&self) -> &'static [Os];

    /// Its instruction sets, from the oldest to the newest.
    fn instruction_sets(&self) -> &'static [InstructionSet];

    /// The processors that `--cpu` can name.
    fn processors(&self) -> &'static [Processor];

    /// The processor that this program runs on, if it has the back end's architecture.
    fn host(&self) -> Option<Host>;

    /// Makes this process ready to run a target's operations on matrix tiles.
    fn prepare_tiles(&self, _target: &Target) -> Result<(), String> {
        Ok(())
    }

    /// What the passes need to know of a target: its widths, what is legal, and costs.
    fn machine(&self, target: &Target) -> Machine;

    /// Compiles a function that has been legalized for the target's machine.
    fn compile(&self, func: &Func, module: &Module, target: &Target, options: &Options) -> Result<Code, Fault>;

    /// A function's instructions, one to a line, followed by its constants.
    #[cfg(feature = "disassembler")]
    fn disassemble(&self, code: &Code, module: &Module, syntax: Syntax) -> String;

    /// What an object file must know of the architecture.
    #[cfg(feature = "objects")]
    fn object_facts(&self) -> ObjectFacts;

    /// How an object file describes a relocation to the linker.
    #[cfg(feature = "objects")]
    fn relocation_flags(&self, relocation: &Relocation, format: object::BinaryFormat) -> object::RelocationFlags;

    /// The bytes within which a function can call another directly.
    fn call_reach(&self) -> usize {
        1 << 31
    }

    /// Applies a relocation, as a linker would. `code` is a function's bytes, which will run at `code_address`.
    fn relocate(&self, relocation: &Relocation, code: &mut [u8], code_address: usize, referent_address: usize);

    /// The DWARF unwind rules that hold on entry to every function.
    fn common_frame_rules(&self) -> CommonInformationEntry;

    /// The DWARF unwind rules of a function that begins at `start`.
    fn frame_rules(&self, code: &Code, start: Address) -> FrameDescriptionEntry;

    /// A function's `UNWIND_INFO` for Windows. A function with no frame needs none.
    fn windows_unwind_info(&self, _code: &Code) -> Option<Vec<u8>> {
        None
    }

    /// What a stack canary needs of a system's C library.
    fn canary_imports(&self, os: Os) -> CanaryImports;

    /// A function that jumps to an import, by way of the import's entry in the global offset table.
    fn import_stub(&self, import: Symbol) -> Code;

    /// A function that jumps to another, with every register as its caller left it.
    #[cfg(feature = "build")]
    fn forwarder(&self, callee: Symbol) -> Code;

    /// The code of each dispatcher, and of any helpers, whose symbols it adds to the module. The dispatchers obey
    /// [`LEVEL_CAP`], which it defines too. A back end with only one instruction set needs none.
    fn dispatchers(&self, _dispatchers: &[Dispatcher], _module: &mut Module) -> Codes {
        unreachable!("the targets of one dispatcher are of one back end, and have different instruction sets")
    }
}

/// The processor that this program runs on.
#[derive(Clone, Copy)]
pub(crate) struct Host {
    features: Features,
    costs: Costs,
}

/// How to compile, besides the target.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Options {
    /// Prove the register allocation, and that every instruction belongs to the target.
    pub(crate) check: bool,
    /// The code is for the JIT, where no other module can take over a symbol that this one defines.
    pub(crate) jit: bool,
    /// Fill in [`Code::description`].
    pub(crate) describe: bool,
    /// Leave the instructions in the order of the source.
    pub(crate) in_order: bool,
    /// Set up the frame pointer even in a function that needs no frame.
    pub(crate) frame_pointer: bool,
    pub(crate) code_model: CodeModel,
    pub(crate) canaries: Option<Canaries>,
}

impl Options {
    /// Whether a symbol is sure to lie within 2 GiB of the code, so that it needs no entry in the global offset table.
    fn is_near(&self, decl: &Decl) -> bool {
        let may_be_interposed = !self.jit && decl.linkage != Linkage::Local;
        match &decl.definition {
            Definition::Import => false,
            Definition::Data(data) if self.code_model.is_far(data) => false,
            _ => !may_be_interposed,
        }
    }
}

/// How a disassembly is written, where an architecture has more than one way.
#[derive(Clone, Copy)]
pub(crate) enum Syntax {
    Intel,
    Att,
}

/// What an object file must know of an architecture.
#[cfg(feature = "objects")]
pub(crate) struct ObjectFacts {
    pub(crate) architecture: object::Architecture,
    /// Fills the gaps between functions. Running into it traps.
    pub(crate) padding_byte: u8,
    /// The ELF section that linkers put after all others, for [far](CodeModel::is_far) variables.
    pub(crate) far_section_name: &'static str,
    /// The flags that mark that section, besides those of any writable data.
    pub(crate) far_section_flags: object::elf::SectionFlags,
    /// The first version of macOS that the code runs on: major, minor.
    pub(crate) oldest_macos: (u16, u8),
}

/// A function that jumps to the best version of an export that the processor can run.
pub(crate) struct Dispatcher {
    pub(crate) symbol: Symbol,
    /// Each version with its target, from the newest instruction set to the oldest.
    pub(crate) versions: Vec<(Target, Symbol)>,
}

/// A fault of a whole function, which is shown at the first place in the source that the function knows.
fn fault_in(func: &Func, message: String) -> Fault {
    let mut locs = func.blocks().flat_map(|block| func.insts(block)).map(|inst| func.loc(inst));
    Fault { loc: locs.find(|loc| !loc.is_default()).unwrap_or_default(), message }
}
