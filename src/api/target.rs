//! Targets, as hosts name them.

use crate::isa;
use crate::source::report::Error;
use std::fmt;
use std::str::FromStr;

/// An instruction set, a gang's width and an operating system.
///
/// It is parsed from, and prints as, a name that `--target` takes:
///
/// ```
/// let target: lanelift::Target = "avx2-i32x16".parse()?;
/// assert_eq!(target.lanes(), 16);
/// # Ok::<(), lanelift::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Target(pub(crate) isa::Target);

impl Target {
    /// The best instruction set of this processor, tuned for it, with a register's worth of 32-bit lanes.
    pub fn host() -> Self {
        Self(isa::Target::host())
    }

    /// The best target of a processor, as `--cpu` names it.
    pub fn for_cpu(cpu: &str) -> Result<Self, Error> {
        isa::Target::for_cpu(cpu).map(Self).map_err(Error::new)
    }

    /// The default target of an architecture, `x86-64` or `aarch64`, or of a system's triple. It is the host's if
    /// that has the architecture.
    pub fn for_architecture(name: &str) -> Result<Self, Error> {
        let of_triple = |error| isa::Os::of_triple(name).map(|(_, architecture)| architecture).map_err(|_| error);
        let architecture = isa::Architecture::parse(name).or_else(of_triple).map_err(Error::new)?;
        isa::Target::for_architecture(architecture).map(Self).map_err(Error::new)
    }

    /// Every instruction set at each of its widths.
    pub fn all() -> impl Iterator<Item = Self> {
        isa::Target::all().map(Self)
    }

    /// The same target, with instructions chosen by what they cost on a processor that `--cpu` names.
    pub fn tuned_for(self, cpu: &str) -> Result<Self, Error> {
        self.0.tuned_for(cpu).map(Self).map_err(Error::new)
    }

    /// The same target on another system, such as `windows` or `x86_64-apple-darwin`.
    pub fn with_os(self, os: &str) -> Result<Self, Error> {
        self.0.with_os(os).map(Self).map_err(Error::new)
    }

    /// `x86-64` or `aarch64`.
    pub fn architecture(&self) -> &'static str {
        self.0.architecture().name()
    }

    /// The gang's width: `programCount`.
    pub fn lanes(&self) -> u32 {
        self.0.lanes()
    }

    /// Whether this machine can run the target's code.
    pub fn is_supported(&self) -> bool {
        self.0.runs_on_host()
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        isa::Target::parse(name).map(Self).map_err(Error::new)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0.to_string())
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} on {:?}", self.0, self.0.os)
    }
}
