//! Writes all of a command's outputs or none, and never over an input or over one another.
//!
//! Each file is first written under its own name in a temporary folder beside its destination. So a failure or a kill
//! leaves the old files whole, and the file system itself tells when two paths are spellings of one new file.

use same_file::Handle;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use tempfile::TempDir;

/// Linux follows no more symbolic links than this in one path.
const MOST_LINKS: usize = 40;

/// Outputs that wait to be committed. Dropping them removes every temporary file.
pub struct Outputs {
    /// The files that were read. `-` is standard input.
    inputs: Vec<PathBuf>,
    /// A temporary folder in each folder that a file goes to.
    staging_folders: Vec<TempDir>,
    /// Each temporary file, with the path that it will take.
    staged: Vec<(PathBuf, PathBuf)>,
    /// What goes to standard output, a device or a pipe, none of which can be replaced by renaming.
    streamed: Vec<(PathBuf, Vec<u8>)>,
    /// The existing files that outputs will replace, with the paths that name them.
    replaced: Vec<(Handle, PathBuf)>,
}

fn cannot_write(path: &Path, error: io::Error) -> String {
    format!("cannot write `{}`: {error}", path.display())
}

pub fn print(bytes: impl AsRef<[u8]>) -> Result<(), String> {
    let mut stdout = io::stdout().lock();
    let written = stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush());
    written.map_err(|error| format!("cannot write to standard output: {error}"))
}

/// The identity of the ordinary file that a path leads to, if any. `-` stands for the given standard stream.
fn identity(path: &Path, standard: fn() -> io::Result<Handle>) -> Option<Handle> {
    if path == "-" {
        return standard().ok().filter(|handle| handle.as_file().metadata().is_ok_and(|found| found.is_file()));
    }
    // Opening a pipe could block.
    if path.is_file() { Handle::from_path(path).ok() } else { None }
}

/// Whether an output must be written in place. Renaming over a device or a pipe would destroy it.
fn is_stream(path: &Path) -> bool {
    let is_special = fs::metadata(path).is_ok_and(|found| !found.is_file());
    // `/dev/stdout` is a link to whatever the shell has opened.
    let names_descriptor = path.is_symlink() && (path.starts_with("/dev") || path.starts_with("/proc"));
    path == "-" || is_special || names_descriptor
}

/// The path at the end of a chain of symbolic links. No file need be there yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        if !path.is_symlink() {
            return Ok(path);
        }
        path = path.with_file_name(fs::read_link(&path)?);
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

impl Outputs {
    pub fn sparing(inputs: Vec<PathBuf>) -> Self {
        Self { inputs, staging_folders: Vec::new(), staged: Vec::new(), streamed: Vec::new(), replaced: Vec::new() }
    }

    /// The path `-` is standard output.
    pub fn write(&mut self, path: &Path, bytes: impl AsRef<[u8]>) -> Result<(), String> {
        self.claim_existing_file(path)?;
        if is_stream(path) {
            self.streamed.push((path.into(), bytes.as_ref().into()));
            return Ok(());
        }
        self.stage(path, bytes.as_ref()).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => format!("two outputs would be written to `{}`", path.display()),
            _ => cannot_write(path, error),
        })
    }

    /// Fails if the path leads to a file that is also an input or another output.
    fn claim_existing_file(&mut self, path: &Path) -> Result<(), String> {
        let Some(file) = identity(path, Handle::stdout) else { return Ok(()) };
        let shown = if path == "-" { "standard output".into() } else { format!("`{}`", path.display()) };
        if self.inputs.iter().any(|input| identity(input, Handle::stdin).as_ref() == Some(&file)) {
            return Err(format!("{shown} is the input or a part of it, and would be overwritten"));
        }
        match self.replaced.iter().find(|(other, _)| *other == file) {
            // What goes to standard output is joined, and so is not lost.
            Some((_, other)) if other == "-" && path == "-" => {}
            Some(_) => return Err(format!("two outputs would be written to {shown}")),
            None => self.replaced.push((file, path.into())),
        }
        Ok(())
    }

    fn stage(&mut self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let destination = follow_links(path)?;
        let name = destination.file_name().ok_or_else(|| io::Error::other("it names no file"))?;
        let temporary = self.staging_folder_beside(&destination)?.join(name);
        self.staged.push((temporary.clone(), destination));
        fs::File::create_new(temporary)?.write_all(bytes)
    }

    /// The temporary folder in a destination's own folder, by whatever path that was first reached.
    fn staging_folder_beside(&mut self, destination: &Path) -> io::Result<PathBuf> {
        for name in self.staging_folders.iter().filter_map(|folder| folder.path().file_name()) {
            if destination.with_file_name(name).is_dir() {
                return Ok(destination.with_file_name(name));
            }
        }
        let folder = TempDir::with_prefix_in(".lanelift-", destination.with_file_name("."))?;
        let path = folder.path().into();
        self.staging_folders.push(folder);
        Ok(path)
    }

    pub fn commit(mut self) -> Result<(), String> {
        // Windows may refuse to replace a file that is open.
        self.replaced.clear();
        // These are the likelier to fail, so they go while the old files are still there.
        for (path, bytes) in &self.streamed {
            if path == "-" {
                print(bytes)?;
            } else {
                fs::write(path, bytes).map_err(|error| cannot_write(path, error))?;
            }
        }
        for (temporary, destination) in self.staged.iter().rev() {
            fs::rename(temporary, destination).map_err(|error| cannot_write(destination, error))?;
        }
        Ok(())
    }
}
