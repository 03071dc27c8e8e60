//! The back ends that hand a function to one of Cranelift's: [`aarch64`] for NEON, and `x86` as a check of our own.
//!
//! Both describe a machine with 128-bit vectors, and with no mask registers, gathers or masked moves, so `legalize`
//! has done most of the work. Then:
//!
//! | Stage | What it does |
//! | --- | --- |
//! | [`translate`] | Rewrites the pseudo-operations that [`legal`] allows as ordinary CLIF, in a new function |
//! | Cranelift | Selects instructions, allocates registers and encodes. Its optimiser is off, as ours has run |
//! | [`finish`] | Turns its output into our [`Code`], and puts in the [`neon`] instructions that CLIF cannot name |
//! | [`code_map`] | Under `-g`, finds the source of each instruction, and the places of values |

pub(super) mod aarch64;
mod code_map;
mod finish;
mod legal;
mod neon;
mod translate;
#[cfg(feature = "cranelift-x86")]
pub(super) mod x86;

use super::{Code, Features, Options, Referent, Relocation, Target, debug, fault_in};
use crate::ir::{Fault, Func, Machine, Module, Symbol};
use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::unwind::systemv::UnwindInfo;
use cranelift_codegen::isa::{self, CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable, Flags};
use cranelift_codegen::{CodegenError, Context};
use gimli::write::{Address, CommonInformationEntry, FrameDescriptionEntry};
use target_lexicon::Triple;

/// The smallest page of memory. Larger ones are multiples of it, so what is safe with it is safe with them.
const PAGE_BYTES: u32 = 4096;

/// What differs between the architectures that go through Cranelift.
struct Port {
    architecture: target_lexicon::Architecture,
    /// Cranelift's names for the features that the code may use.
    isa_flags: &'static [&'static str],
    vector_registers: u32,
    flush_denormal_bits: u32,
    /// Our form of one of Cranelift's relocations. Cranelift takes every address from the global offset table, so
    /// this changes the instruction if the referent is the symbol itself.
    adopt_relocation: fn(Reloc, Relocation, &mut [u8]) -> Option<Relocation>,
}

/// What a name in the translated function stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Named {
    Referent(Referent),
    Helper(Helper),
}

/// A few x86 instructions that CLIF cannot name. They follow a function's own code, and it calls them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Helper {
    GetFloatMode,
    SetFloatMode,
    Clock,
    /// Gives the thread's secret for stack canaries.
    CanarySecret,
    /// Tells a C function, which may be variadic, that vector registers hold arguments, and jumps to it.
    Variadic(Symbol),
}

impl Features {
    const NEON: Self = Self(1 << 32);
}

impl Port {
    fn machine(&self, target: &Target) -> Machine {
        Machine {
            vector_bytes: Machine::BLOCK_BYTES,
            vector_registers: self.vector_registers,
            mask_registers: false,
            call_mask_bits: target.mask_bits(),
            fma: target.has_fma(),
            truncates_pairs: true,
            gathers: false,
            scatters: false,
            page_bytes: PAGE_BYTES,
            // CLIF has no estimates, so `Rcp` and `Rsqrt` divide.
            estimate_bits: 22,
            flush_denormal_bits: self.flush_denormal_bits,
            selects: legal::selects,
            features: target.features.0,
            costs: target.costs,
        }
    }

    fn isa(&self, options: &Options) -> OwnedTargetIsa {
        let switches = [
            ("is_pic", true),
            ("enable_verifier", options.check),
            ("regalloc_checker", options.check),
            ("preserve_frame_pointers", options.frame_pointer),
            ("enable_multi_ret_implicit_sret", true),
            ("enable_probestack", true),
        ];
        let mut shared = settings::builder();
        for (name, is_on) in switches {
            shared.set(name, if is_on { "true" } else { "false" }).expect("Cranelift has this setting");
        }
        shared.set("probestack_strategy", "inline").expect("Cranelift has this setting");
        // The system matters only to the calling convention, which each signature names.
        let triple = Triple { architecture: self.architecture, ..Triple::unknown() };
        let mut builder = isa::lookup(triple).expect("a Cargo feature has built this back end of Cranelift's");
        for flag in self.isa_flags {
            builder.enable(flag).expect("Cranelift has this feature");
        }
        builder.finish(Flags::new(shared)).expect("the settings agree")
    }

    fn compile(&self, func: &Func, module: &Module, target: &Target, options: &Options) -> Result<Code, Fault> {
        let (clif, notes) = translate::run(func, module, target, options)?;
        let (isa, mut context) = (self.isa(options), Context::for_function(clif));
        if let Err(error) = context.compile(&*isa, &mut ControlPlane::default()) {
            let message = match error.inner {
                CodegenError::CodeTooLarge | CodegenError::ImplLimitExceeded => {
                    "this function is too large; split it up".into()
                }
                other => format!("internal error: Cranelift refuses this function: {other:?}"),
            };
            return Err(fault_in(func, message));
        }
        let mut compiled = context.take_compiled_code().expect("the function has been compiled");
        let mut code = finish::run(self, target, &*isa, &mut compiled, &notes)
            .map_err(|message| fault_in(func, format!("internal error: {message}")))?;
        if options.describe {
            let code_map = code_map::find(func, &*isa, &compiled, &notes, code.bytes.len());
            code.description = Some(debug::describe(func, module, code_map).into());
        }
        Ok(code)
    }

    fn common_frame_rules(&self) -> CommonInformationEntry {
        self.isa(&Options::default()).create_systemv_cie().expect("the architecture has DWARF unwind rules")
    }
}

/// Cranelift's convention for all of a target's functions. Our own is C's too, with more results allowed.
fn call_conv(target: &Target) -> CallConv {
    let is_apple_arm = target.features.has(Features::NEON) && target.os.is_apple();
    if is_apple_arm { CallConv::AppleAarch64 } else { CallConv::SystemV }
}

fn frame_rules(code: &Code, start: Address) -> FrameDescriptionEntry {
    match code.unwind.downcast_ref::<UnwindInfo>() {
        Some(rules) => rules.to_fde(start),
        // A stub has no frame.
        None => FrameDescriptionEntry::new(start, code.bytes.len() as u32),
    }
}
