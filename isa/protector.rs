//! Which functions get a stack canary, and what of the system's C library they use for it.

use super::Os;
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

#[derive(Clone, Copy, Debug)]
pub(crate) struct Canaries {
    pub(super) level: StackProtector,
    /// The variable that holds the secret, unless each thread has its own.
    pub(super) secret: Option<Symbol>,
    /// What reports an overrun, unless an instruction does.
    pub(super) failure: Option<Symbol>,
}

impl Canaries {
    /// Declares the imports that canaries need, if any function may get one.
    pub(crate) fn declare(level: StackProtector, os: Os, module: &mut Module) -> Option<Self> {
        let (secret, failure) = match os {
            _ if level == StackProtector::None => return None,
            Os::Linux | Os::Android => (None, Some("__stack_chk_fail")),
            Os::FreeBsd | Os::PlayStation | Os::Darwin => (Some("__stack_chk_guard"), Some("__stack_chk_fail")),
            // This one is in Microsoft's C library, and not in MinGW's.
            Os::Windows => (Some("__security_cookie"), None),
        };
        let mut import = |name| module.find(name).unwrap_or_else(|| module.declare(name, Linkage::Global));
        Some(Self { level, secret: secret.map(&mut import), failure: failure.map(&mut import) })
    }
}
