//! Which functions get a stack canary, and what of the system's C library they use for it.

use super::Target;
use crate::ir::{Linkage, Module, Symbol};

/// Which functions of an object check, as they return, that nothing has overrun their variables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum StackProtector {
    /// None of them.
    #[default]
    None,
    /// Those that keep a variable in memory, or call `alloca`: `--stack-protector`, at `on` and at `strong`.
    Strong,
    /// All of them.
    All,
}

/// The names of what canaries use in a system's C library.
pub(crate) struct CanaryImports {
    /// The variable that holds the secret. Where there is none, each thread keeps its own at a fixed place.
    pub(super) secret: Option<&'static str>,
    /// The function that reports an overrun. Where there is none, an instruction ends the process.
    pub(super) failure: Option<&'static str>,
}

/// Which functions of a module get a canary, with the module's symbols for the [`CanaryImports`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Canaries {
    pub(super) level: StackProtector,
    pub(super) secret: Option<Symbol>,
    pub(super) failure: Option<Symbol>,
}

impl Canaries {
    /// Declares the imports that canaries need, if any function may get one.
    pub(crate) fn declare(level: StackProtector, target: &Target, module: &mut Module) -> Option<Self> {
        if level == StackProtector::None {
            return None;
        }
        let CanaryImports { secret, failure } = target.backend().canary_imports(target.os);
        let mut import = |name| module.find(name).unwrap_or_else(|| module.declare(name, Linkage::Global));
        Some(Self { level, secret: secret.map(&mut import), failure: failure.map(&mut import) })
    }
}
