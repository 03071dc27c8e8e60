//! Compiling from a `build.rs`.

use crate::emit::bindings::Bindings;
use crate::isa::Os;
use crate::{Compiler, Error, Severity, Source, Target};
use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream};

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const DEFAULT_TARGETS: [&str; 4] = ["sse2", "sse4", "avx2", "avx512skx"];

/// Compiles ISPC files from a build script, links them into the crate, and writes their Rust bindings.
///
/// ```no_run
/// // In the `main` of build.rs:
/// lanelift::Build::new().file("src/kernels.ispc").compile("kernels")?;
/// # Ok::<(), lanelift::Error>(())
/// ```
///
/// The crate then has `include!(concat!(env!("OUT_DIR"), "/kernels.rs"));`. Unless the compiler has targets,
/// the code is for SSE2, SSE4, AVX2 and AVX-512, and chooses among them when it runs.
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
        let targets: Vec<Target> = match self.compiler.targets.as_slice() {
            [] => DEFAULT_TARGETS.iter().map(|name| name.parse()).collect::<Result<_, _>>()?,
            targets => targets.into(),
        };
        let targets = targets.into_iter().map(|target| target.with_os(&triple)).collect::<Result<Vec<_>, _>>()?;
        let os = targets[0].0.os;
        let compiler = self.compiler.targets(targets).remarks(false);

        self.files.iter().for_each(|path| watch(path));
        let (mut members, mut bindings) = (Vec::new(), Bindings::default());
        for source in self.files.iter().map(Source::file).chain(self.sources.into_iter().map(Ok)) {
            let source = source?;
            let objects = compiler.compile(&source)?;
            objects.report().includes().iter().for_each(|path| watch(path));
            for warning in objects.report().warnings().iter().filter(|warning| warning.severity() == Severity::Warning)
            {
                warning.to_string().lines().for_each(|line| println!("cargo::warning={line}"));
            }
            objects.add_bindings(&mut bindings);
            if let Some(item) = bindings.conflict() {
                return Err(Error::new(format!(
                    "`{item}` of `{}` is not that of an earlier file; rename one, or give each file a `Build` of its own",
                    source.name.display()
                )));
            }
            for object in objects.files {
                members.push(NewArchiveMember::new(
                    object.bytes,
                    &DEFAULT_OBJECT_READER,
                    format!("{name}{}.o", members.len()),
                ));
            }
        }

        let (kind, file) = match os {
            Os::Windows if triple.ends_with("msvc") => (ArchiveKind::Coff, format!("{name}.lib")),
            Os::Darwin => (ArchiveKind::Darwin, format!("lib{name}.a")),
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
