//! The options of a compilation, and what each stage needs of them.

use super::cluster_args::{Layout, MOST_PREFIX};
use crate::abi::Shape;
use crate::analysis::lanes::Addressing;
use crate::isa::{self, CodeModel, StackProtector, Target};
use crate::jit::{Registered, Value};
use crate::lang::MathLibrary;
use crate::lang::preprocess::Includes;
use crate::opt::{Goal, Policy};
use crate::pipeline::{PASSES, Settings};
use crate::source::Span;
use crate::source::diagnostic::Diagnostic;
use crate::source::report::Error;
#[cfg(feature = "cranelift")]
use crate::vectorize::Request;
use std::any::TypeId;

/// How hard to optimise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Optimization {
    /// `-O0`: only the passes without which there is no machine code.
    None,
    /// `-O1`: as `Speed`, but loops are not unrolled.
    Size,
    /// `-O2` and `-O3`.
    #[default]
    Speed,
}

/// A parameter of an export that is bound to a constant.
#[derive(Clone, Debug)]
pub(crate) struct Specialization {
    pub(crate) kernel: String,
    pub(crate) parameter: String,
    pub(crate) value: Value<'static>,
}

/// The method of [`Compiler`](crate::Compiler) that sets a field says what it means.
#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub(crate) targets: Vec<Target>,
    /// The directives that stand for `-D` and `-U`.
    pub(crate) directives: String,
    pub(crate) includes: Includes,
    pub(crate) predefined_macros: bool,
    pub(crate) standard_library: bool,
    pub(crate) internal_exports: bool,
    pub(crate) optimization: Optimization,
    pub(crate) math_library: MathLibrary,
    pub(crate) llvm_intrinsics: bool,
    pub(crate) fast_math: bool,
    pub(crate) fma: bool,
    pub(crate) widest_registers: bool,
    pub(crate) gathers: bool,
    pub(crate) scatters: bool,
    pub(crate) unroll: bool,
    pub(crate) gangs_at_once: Option<u32>,
    pub(crate) regroup_lanes: Option<bool>,
    pub(crate) assertions: bool,
    pub(crate) division_checks: bool,
    pub(crate) bounds_checks: bool,
    pub(crate) wrap_signed_int: bool,
    pub(crate) flush_denormals: bool,
    pub(crate) wide_addresses: bool,
    pub(crate) remarks: bool,
    pub(crate) cluster_args: Option<Layout>,
    pub(crate) specializations: Vec<Specialization>,
    #[cfg(feature = "cranelift")]
    pub(crate) vectorized: Vec<Request>,
    pub(crate) host_symbols: Vec<(String, usize)>,
    pub(crate) host_functions: Vec<Registered>,
    pub(crate) host_layouts: Vec<(TypeId, Shape)>,
    pub(crate) perf_map: bool,
    pub(crate) debug_info: bool,
    pub(crate) dwarf_version: Option<u16>,
    pub(crate) large_code_model: bool,
    pub(crate) frame_pointer: bool,
    pub(crate) stack_protector: StackProtector,
    pub(crate) function_sections: bool,
    pub(crate) dllexport: bool,
    pub(crate) vectorcall: bool,
    pub(crate) disabled_passes: Vec<String>,
    pub(crate) print_after: Vec<String>,
    pub(crate) time_passes: bool,
    pub(crate) verify: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            targets: Vec::new(),
            directives: String::new(),
            includes: Includes::default(),
            predefined_macros: true,
            standard_library: true,
            internal_exports: true,
            optimization: Optimization::Speed,
            math_library: MathLibrary::Default,
            llvm_intrinsics: false,
            fast_math: false,
            fma: true,
            widest_registers: true,
            gathers: true,
            scatters: true,
            unroll: true,
            gangs_at_once: None,
            regroup_lanes: None,
            assertions: true,
            division_checks: false,
            bounds_checks: false,
            wrap_signed_int: false,
            flush_denormals: false,
            wide_addresses: false,
            remarks: true,
            cluster_args: None,
            specializations: Vec::new(),
            #[cfg(feature = "cranelift")]
            vectorized: Vec::new(),
            host_symbols: Vec::new(),
            host_functions: Vec::new(),
            host_layouts: Vec::new(),
            perf_map: false,
            debug_info: false,
            dwarf_version: None,
            large_code_model: false,
            frame_pointer: false,
            stack_protector: StackProtector::None,
            function_sections: false,
            dllexport: false,
            vectorcall: false,
            disabled_passes: Vec::new(),
            print_after: Vec::new(),
            time_passes: false,
            verify: false,
        }
    }
}

impl Options {
    pub(super) fn check(&self) -> Result<(), Error> {
        if let Some(Layout::PushConstant { prefix }) = self.cluster_args
            && prefix > MOST_PREFIX
        {
            return Err(Error::new(format!(
                "a push constant prefix of {prefix} bytes is past the limit of {MOST_PREFIX}"
            )));
        }
        if let Some(count) = self.gangs_at_once.filter(|count| ![1, 2, 4, 8, 16].contains(count)) {
            return Err(Error::new(format!("a loop can run 1, 2, 4, 8 or 16 gangs at once, not {count}")));
        }
        let all: Vec<&str> = passes().map(|(name, _)| name).collect();
        let optional: Vec<&str> = passes().filter(|&(_, is_optional)| is_optional).map(|(name, _)| name).collect();
        let refusal = |message: String, known: &[&str]| {
            Error::from(Diagnostic::error(Span::NONE, message).note(format!("they are {}", known.join(", "))))
        };
        if let Some(name) = self.disabled_passes.iter().find(|name| !optional.contains(&name.as_str())) {
            return Err(refusal(format!("`{name}` is not a pass that can be turned off"), &optional));
        }
        if let Some(name) = self.print_after.iter().find(|&name| name != "all" && !all.contains(&name.as_str())) {
            return Err(refusal(format!("`{name}` is not a pass"), &all));
        }
        Ok(())
    }

    /// The targets that were asked for, or else the host's.
    pub(crate) fn targets(&self) -> Vec<Target> {
        let targets = if self.targets.is_empty() { vec![Target::host()] } else { self.targets.clone() };
        targets.into_iter().map(|target| self.restrict(target)).collect()
    }

    /// A target without the instructions that the options switch off.
    fn restrict(&self, mut target: Target) -> Target {
        target.allowed.widest_registers &= self.widest_registers;
        target.allowed.gathers &= self.gathers;
        target.allowed.scatters &= self.scatters;
        if self.fma { target } else { target.without_fma() }
    }

    pub(super) fn code_model(&self) -> CodeModel {
        if self.large_code_model { CodeModel::Large } else { CodeModel::Medium }
    }

    /// The pipeline's settings for an object.
    pub(crate) fn settings(&self) -> Settings {
        Settings {
            policy: Policy {
                optimize: self.optimization != Optimization::None,
                addressing: if self.wide_addresses { Addressing::Bits64 } else { Addressing::Bits32 },
                unroll: self.unroll && self.optimization == Optimization::Speed,
                reorder_floats: self.fast_math,
                rounds_at_once: self.gangs_at_once,
                regroup: self.regroup_lanes,
                remarks: self.remarks,
                goal: Goal::MachineCode,
            },
            back_end: isa::Options {
                check: self.verify,
                jit: false,
                describe: self.debug_info,
                in_order: self.optimization == Optimization::None,
                frame_pointer: self.frame_pointer || self.perf_map,
                code_model: self.code_model(),
                canaries: None,
            },
            verify: self.verify,
            time_passes: self.time_passes,
            disabled: self.disabled_passes.clone(),
            snapshots: self.print_after.clone(),
        }
    }

    pub(super) fn jit_settings(&self) -> Settings {
        let settings = self.settings();
        let back_end = isa::Options { jit: true, code_model: CodeModel::Medium, ..settings.back_end };
        Settings { back_end, ..settings }
    }
}

/// The names of the passes in order, each with whether it can be turned off.
pub(crate) fn passes() -> impl Iterator<Item = (&'static str, bool)> {
    PASSES.iter().map(|pass| (pass.name, pass.is_optional()))
}
