//! The architectures that code can be for.

use crate::abi::CConvention;
use crate::isa::Os;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Architecture {
    X86_64,
    Aarch64,
}

impl Architecture {
    /// Reads a name as `--arch` takes it.
    pub(crate) fn parse(name: &str) -> Result<Self, String> {
        match name {
            "x86-64" | "x86_64" | "x64" | "amd64" => Ok(Self::X86_64),
            "aarch64" | "arm64" => Ok(Self::Aarch64),
            _ => Err(format!("`{name}` is not a supported architecture; they are x86-64 and aarch64")),
        }
    }

    /// Its name, which is also that of the Cargo feature that builds its back end.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86-64",
            Self::Aarch64 => "aarch64",
        }
    }

    /// The macro that a C compiler predefines as 1 for it.
    pub(crate) fn macro_name(self) -> &'static str {
        match self {
            Self::X86_64 => "__x86_64__",
            Self::Aarch64 => "__aarch64__",
        }
    }

    pub(crate) fn c_convention(self, os: Os) -> CConvention {
        match self {
            Self::X86_64 if os == Os::Windows => CConvention::Windows,
            Self::X86_64 => CConvention::SystemV,
            Self::Aarch64 if os.is_apple() => CConvention::AppleArm,
            Self::Aarch64 => CConvention::Aapcs,
        }
    }

    /// What to say when this build has no back end for it.
    pub(super) fn is_left_out(self) -> String {
        format!("this build of lanelift has no back end for {self}; the Cargo feature `{self}` adds it")
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
