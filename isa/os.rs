//! The operating systems that code can be for.

use target_lexicon::{Architecture, Environment, OperatingSystem, Triple};

/// An operating system, which fixes the object format and the C calling convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Os {
    Linux,
    FreeBsd,
    Android,
    PlayStation,
    Windows,
    Darwin,
}

impl Os {
    pub(crate) const HOST: Os = if cfg!(windows) {
        Os::Windows
    } else if cfg!(target_os = "macos") {
        Os::Darwin
    } else if cfg!(target_os = "freebsd") {
        Os::FreeBsd
    } else {
        Os::Linux
    };

    /// Reads a name as `--target-os` takes it, or an x86-64 triple.
    pub(crate) fn parse(name: &str) -> Result<Os, String> {
        match name {
            "linux" | "custom_linux" => Ok(Os::Linux),
            "freebsd" => Ok(Os::FreeBsd),
            "android" => Ok(Os::Android),
            "ps4" | "ps5" => Ok(Os::PlayStation),
            "windows" => Ok(Os::Windows),
            "macos" => Ok(Os::Darwin),
            _ => Os::of_triple(name),
        }
    }

    fn of_triple(name: &str) -> Result<Os, String> {
        let Ok(triple) = name.parse::<Triple>() else {
            return Err(format!(
                "unknown system `{name}`; use linux, windows, macos, freebsd, android, ps4, ps5 or a triple"
            ));
        };
        if !matches!(triple.architecture, Architecture::X86_64 | Architecture::X86_64h) {
            return Err(format!("`{name}` is not an x86-64 system, and only x86-64 is supported"));
        }
        if triple.environment == Environment::Gnux32 {
            return Err(format!("`{name}` has 32-bit pointers, and only 64-bit ones are supported"));
        }
        Ok(match triple.operating_system {
            OperatingSystem::Windows | OperatingSystem::Uefi => Os::Windows,
            OperatingSystem::Freebsd => Os::FreeBsd,
            system if system.is_like_darwin() => Os::Darwin,
            _ if triple.environment == Environment::Android => Os::Android,
            _ => Os::Linux,
        })
    }

    /// The macros that a C compiler predefines as 1 there.
    pub(crate) fn macros(self) -> &'static [&'static str] {
        match self {
            Os::Linux => &["__ELF__", "__linux__", "__unix__"],
            Os::FreeBsd => &["__ELF__", "__FreeBSD__", "__unix__"],
            Os::Android => &["__ELF__", "__linux__", "__unix__", "__ANDROID__"],
            Os::PlayStation => &["__ELF__", "__unix__"],
            Os::Windows => &["_WIN32", "_WIN64"],
            Os::Darwin => &["__APPLE__", "__MACH__"],
        }
    }
}
