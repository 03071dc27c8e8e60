//! The operating systems that code can be for.

use super::Architecture;
use target_lexicon::{Environment, OperatingSystem, Triple};

/// An operating system, which fixes the object format and the C calling convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Os {
    Linux,
    FreeBsd,
    Android,
    PlayStation,
    Windows,
    /// macOS.
    Darwin,
    Ios,
    IosSimulator,
}

impl Os {
    pub(crate) const HOST: Os = if cfg!(windows) {
        Os::Windows
    } else if cfg!(target_os = "macos") {
        Os::Darwin
    } else if cfg!(target_os = "ios") {
        Os::Ios
    } else if cfg!(target_os = "freebsd") {
        Os::FreeBsd
    } else {
        Os::Linux
    };

    /// Reads a name as `--target-os` takes it. A triple names an architecture too.
    pub(crate) fn parse(name: &str) -> Result<(Os, Option<Architecture>), String> {
        let os = match name {
            "linux" | "custom_linux" => Os::Linux,
            "freebsd" => Os::FreeBsd,
            "android" => Os::Android,
            "ps4" | "ps5" => Os::PlayStation,
            "windows" => Os::Windows,
            "macos" => Os::Darwin,
            "ios" => Os::Ios,
            _ => return Os::of_triple(name).map(|(os, architecture)| (os, Some(architecture))),
        };
        Ok((os, None))
    }

    pub(crate) fn of_triple(name: &str) -> Result<(Os, Architecture), String> {
        use target_lexicon::Aarch64Architecture::Aarch64 as LittleEndian;
        use target_lexicon::Architecture::{Aarch64, X86_64, X86_64h};

        let Ok(triple) = name.parse::<Triple>() else {
            return Err(format!(
                "unknown system `{name}`; use linux, windows, macos, ios, freebsd, android, ps4, ps5 or a triple"
            ));
        };
        let architecture = match triple.architecture {
            X86_64 | X86_64h => Architecture::X86_64,
            // This one signs its pointers.
            Aarch64(LittleEndian) if !name.starts_with("arm64e") => Architecture::Aarch64,
            _ => return Err(format!("`{name}` is not a system of x86-64 or aarch64, and only those are supported")),
        };
        if matches!(triple.environment, Environment::Gnux32 | Environment::GnuIlp32) || name.starts_with("arm64_32") {
            return Err(format!("`{name}` has 32-bit pointers, and only 64-bit ones are supported"));
        }
        let os = match (triple.operating_system, triple.environment) {
            (OperatingSystem::Windows | OperatingSystem::Uefi, _) => Os::Windows,
            (OperatingSystem::Freebsd, _) => Os::FreeBsd,
            (OperatingSystem::IOS(_), Environment::Sim) if architecture == Architecture::Aarch64 => Os::IosSimulator,
            (OperatingSystem::IOS(_), Environment::Unknown) if architecture == Architecture::Aarch64 => Os::Ios,
            (system, _) if system.is_like_darwin() => Os::Darwin,
            (_, Environment::Android) => Os::Android,
            _ => Os::Linux,
        };
        Ok((os, architecture))
    }

    pub(crate) fn is_apple(self) -> bool {
        matches!(self, Os::Darwin | Os::Ios | Os::IosSimulator)
    }

    /// The macros that a C compiler predefines as 1 there.
    pub(crate) fn macros(self) -> &'static [&'static str] {
        match self {
            Os::Linux => &["__ELF__", "__linux__", "__unix__"],
            Os::FreeBsd => &["__ELF__", "__FreeBSD__", "__unix__"],
            Os::Android => &["__ELF__", "__linux__", "__unix__", "__ANDROID__"],
            Os::PlayStation => &["__ELF__", "__unix__"],
            Os::Windows => &["_WIN32", "_WIN64"],
            Os::Darwin | Os::Ios | Os::IosSimulator => &["__APPLE__", "__MACH__"],
        }
    }
}
