//! Compiling from a `build.rs`.

use super::compiler::Compiler;
use super::objects::Objects;
use super::source::Source;
use super::target::Target;
use crate::driver::library;
use crate::emit::bindings::Bindings;
use crate::isa::{self, Architecture, Os};
use crate::source::diagnostic::Severity;
use crate::source::report::Error;
use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream};
use rustc_hash::FxHasher;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn default_targets(architecture: Architecture) -> &'static [&'static str] {
    match architecture {
        Architecture::X86_64 => &["sse2", "sse4", "avx2", "avx512skx"],
        Architecture::Aarch64 => &["neon"],
    }
}

/// Those of the compiler's targets that are for the system that cargo builds for, or else the default ones.
fn targets_for(triple: &str, chosen: &[isa::Target]) -> Result<Vec<Target>, String> {
    let (_, architecture) = Os::of_triple(triple)?;
    let mut targets: Vec<_> = chosen.iter().copied().filter(|target| target.architecture() == architecture).collect();
    if targets.is_empty() {
        for name in default_targets(architecture) {
            let default = isa::Target::parse(name)?;
            // The source may count on the width that it has on the other architecture.
            targets.push(chosen.first().map_or(default, |first| default.with_gang_like(first)));
        }
    }
    targets.into_iter().map(|target| target.with_os(triple).map(Target)).collect()
}

/// Compiles ISPC files from a build script, links them into the crate, and writes their Rust bindings.
///
/// ```no_run
/// // In the `main` of build.rs:
/// lanelift::Build::new().file("src/kernels.ispc").compile("kernels")?;
/// # Ok::<(), lanelift::Error>(())
/// ```
///
/// The crate then has `include!(concat!(env!("OUT_DIR"), "/kernels.rs"));`. Unless the compiler has targets,
/// the code is for SSE2, SSE4, AVX2 and AVX-512, and chooses among them when it runs. On Arm it is for NEON.
///
/// Of the compiler's targets, only those for the architecture that cargo builds for are used. If there are none, the
/// default ones are, with a gang as wide as the first target's where they have one.
///
/// The bindings lead to this build's own functions, even if another build or crate has some of the same names.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Build {
    compiler: Compiler,
    files: Vec<PathBuf>,
    sources: Vec<Source>,
}

impl Build {
    /// A build with no files yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the options. The operating system is always the one that cargo builds for.
    pub fn compiler(self, compiler: Compiler) -> Self {
        Self { compiler, ..self }
    }

    /// Adds a file. Cargo is told to watch it, and all that it includes.
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.files.push(path.into());
        self
    }

    /// Adds a source that the build script has made.
    pub fn source(mut self, source: impl Into<Source>) -> Self {
        self.sources.push(source.into());
        self
    }

    /// Writes the static library `name` and its bindings, `name.rs`, to `OUT_DIR`, and tells cargo to link it.
    pub fn compile(self, name: &str) -> Result<(), Error> {
        let variable = |name| {
            env::var_os(name)
                .ok_or_else(|| Error::new(format!("`{name}` is not set, as cargo sets it for a build script")))
        };
        let (folder, triple) = (PathBuf::from(variable("OUT_DIR")?), variable("TARGET")?.display().to_string());
        // Cargo names the folder after all that tells one crate from another. The rest of its path is left out, so
        // that a build gives the same bytes wherever it runs.
        let mut hasher = FxHasher::default();
        (name, env::var_os("CARGO_PKG_NAME"), env::var_os("CARGO_PKG_VERSION")).hash(&mut hasher);
        folder.parent().and_then(Path::file_name).hash(&mut hasher);
        self.write(name, &folder, &triple, &format!("{:016x}", hasher.finish()))
    }

    /// `tag` is added to the library's symbols.
    fn write(self, name: &str, folder: &Path, triple: &str, tag: &str) -> Result<(), Error> {
        let targets = targets_for(triple, &self.compiler.options.targets).map_err(Error::new)?;
        let os = targets[0].0.os;
        let compiler = self.compiler.targets(targets).remarks(false);

        self.files.iter().for_each(|path| watch(path));
        let mut sources = self.files.iter().map(Source::file).collect::<Result<Vec<_>, _>>()?;
        sources.extend(self.sources);
        let sources: Vec<_> = sources.into_iter().map(|source| source.0).collect();
        let library = library::compile(&compiler.options, &sources, tag)?;
        let (mut contents, mut bindings) = (Vec::new(), Bindings::default());
        for (source, objects) in sources.iter().zip(library.objects.into_iter().map(Objects::new)) {
            objects.report().includes().iter().for_each(|path| watch(path));
            for warning in objects.report().warnings().iter().filter(|warning| warning.severity() == Severity::Warning)
            {
                warning.to_string().lines().for_each(|line| println!("cargo::warning={line}"));
            }
            objects.add_bindings(&mut bindings, |export| library::tagged(export, tag));
            if let Some(item) = bindings.conflict() {
                return Err(Error::new(format!(
                    "`{item}` of `{}` is not that of an earlier file; rename one, or give each file a `Build` of its own",
                    source.name.display()
                )));
            }
            contents.extend(objects.files.into_iter().map(|object| object.0.bytes));
        }
        let mut members = Vec::new();
        for (position, bytes) in contents.into_iter().chain(library.forwarders).enumerate() {
            members.push(NewArchiveMember::new(bytes, &DEFAULT_OBJECT_READER, format!("{name}{position}.o")));
        }

        let (kind, file) = match os {
            Os::Windows if triple.ends_with("msvc") => (ArchiveKind::Coff, format!("{name}.lib")),
            _ if os.is_apple() => (ArchiveKind::Darwin, format!("lib{name}.a")),
            _ => (ArchiveKind::Gnu, format!("lib{name}.a")),
        };
        let (mut archive, path) = (io::Cursor::new(Vec::new()), folder.join(file));
        write_archive_to_stream(&mut archive, &members, kind, false, None)
            .and_then(|()| fs::write(&path, archive.get_ref()))
            .map_err(|error| Error::io("write", &path, &error))?;
        let path = folder.join(format!("{name}.rs"));
        fs::write(&path, bindings.text()).map_err(|error| Error::io("write", &path, &error))?;
        println!("cargo::rustc-link-search=native={}\ncargo::rustc-link-lib=static={name}", folder.display());
        Ok(())
    }
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display().to_string().replace('\n', " "));
}

#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod tests {
    use super::Build;
    use std::process::Command;

    const TRIPLE: &str = "x86_64-unknown-linux-gnu";

    /// One file of the library uses the other's function and variable.
    fn library(number: i32) -> Build {
        let helpers = format!("uniform int base = {number}; uniform int tens() {{ return 10 * {number}; }}");
        let exports = format!(
            "extern uniform int base; uniform int tens();
            uniform int (*uniform pointer)() = tens;
            export uniform int which() {{ return 10 * pointer() + tens() + base; }}
            uniform int variable{number} = 7;
            export uniform int function{number}() {{ return variable{number}; }}"
        );
        Build::new().source(helpers.as_str()).source(exports.as_str())
    }

    #[test]
    fn libraries_with_the_same_names_keep_their_own_and_the_plain_names_remain() {
        let folder = tempfile::tempdir().unwrap();
        library(1).write("first", folder.path(), TRIPLE, "a").unwrap();
        library(2).write("second", folder.path(), TRIPLE, "b").unwrap();
        let main = r#"
            mod first { include!("first.rs"); }
            mod second { include!("second.rs"); }
            unsafe extern "C" {
                fn function2() -> i32;
                static mut variable2: i32;
            }
            fn main() {
                unsafe {
                    variable2 += 1;
                    print!("{} {} {}", first::which(), second::which(), function2());
                }
            }"#;
        std::fs::write(folder.path().join("main.rs"), main).unwrap();
        let line = "rustc --edition=2024 main.rs -L. -lstatic=first -lstatic=second && ./main";
        let output = Command::new("sh").args(["-c", line]).current_dir(&folder).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), "111 222 8", "{}", String::from_utf8_lossy(&output.stderr));
    }

    #[test]
    fn the_targets_are_those_of_the_architecture_that_cargo_builds_for() {
        let names = |triple, chosen: &[&str]| {
            let chosen: Vec<_> = chosen.iter().map(|name| crate::isa::Target::parse(name).unwrap()).collect();
            super::targets_for(triple, &chosen).unwrap().iter().map(ToString::to_string).collect::<Vec<_>>()
        };
        assert_eq!(names("aarch64-apple-darwin", &[]), ["neon-i32x4"]);
        assert_eq!(names("aarch64-apple-darwin", &["avx2", "neon-i8x16"]), ["neon-i8x16"]);
        assert_eq!(names(TRIPLE, &["avx2", "neon-i8x16"]), ["avx2-i32x8"]);
        assert_eq!(names("aarch64-linux-android", &["avx2", "sse4"]), ["neon-i32x8"]);
    }

    #[test]
    fn two_files_of_a_library_cannot_define_one_export() {
        let folder = tempfile::tempdir().unwrap();
        let build = Build::new().source("export void f() {}").source("export void f() {}");
        let error = build.write("twice", folder.path(), TRIPLE, "a").unwrap_err();
        assert!(error.to_string().contains("`f` is defined by both"), "{error}");
    }
}
