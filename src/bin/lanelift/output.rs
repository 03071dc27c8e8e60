//! Writes files so that a failure, or a kill, leaves the old ones whole.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, process};

/// Files that have been written under other names, and are removed unless they are committed.
#[derive(Default)]
pub struct Outputs {
    /// Each temporary file, with the path that it will take.
    staged: Vec<(PathBuf, PathBuf)>,
    /// The files that were read, which no output may replace.
    inputs: Vec<PathBuf>,
}

fn cannot_write(path: &Path, error: io::Error) -> String {
    format!("cannot write `{}`: {error}", path.display())
}

pub fn print(bytes: impl AsRef<[u8]>) -> Result<(), String> {
    let mut stdout = io::stdout().lock();
    let written = stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush());
    written.map_err(|error| format!("cannot write to standard output: {error}"))
}

impl Outputs {
    pub fn sparing(inputs: &[&Path]) -> Self {
        Self { staged: Vec::new(), inputs: inputs.iter().map(PathBuf::from).collect() }
    }

    fn is_input(&self, path: &Path) -> bool {
        let Ok(real) = path.canonicalize() else { return false };
        real.is_file() && self.inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == real))
    }

    /// The path `-` is standard output.
    pub fn write(&mut self, path: &Path, bytes: impl AsRef<[u8]>) -> Result<(), String> {
        if path == Path::new("-") {
            return print(bytes);
        }
        if self.is_input(path) {
            return Err(format!("`{}` is the input or a part of it, and would be overwritten", path.display()));
        }
        let mut destination = path.to_owned();
        if fs::symlink_metadata(path).is_ok_and(|found| !found.is_file()) {
            match path.canonicalize().ok().filter(|linked| linked.is_file() && !path.starts_with("/dev")) {
                Some(linked) => destination = linked,
                // Renaming over a device or a pipe would destroy it.
                None => return fs::write(path, bytes).map_err(|error| cannot_write(path, error)),
            }
        }
        let temporary = destination.with_file_name(format!(".lanelift-{}-{}", process::id(), self.staged.len()));
        self.staged.push((temporary.clone(), destination));
        fs::write(temporary, bytes).map_err(|error| cannot_write(path, error))
    }

    pub fn commit(mut self) -> Result<(), String> {
        while let Some((temporary, destination)) = self.staged.last() {
            fs::rename(temporary, destination).map_err(|error| cannot_write(destination, error))?;
            self.staged.pop();
        }
        Ok(())
    }
}

impl Drop for Outputs {
    fn drop(&mut self) {
        self.staged.iter().for_each(|(temporary, _)| _ = fs::remove_file(temporary));
    }
}
