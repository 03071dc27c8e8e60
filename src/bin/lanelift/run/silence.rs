//! Discards what kernels print. They print through the C library, which flushes after each `print`.

use crate::Result;
use std::ffi::{CStr, c_int};
use std::io;

const STANDARD_OUTPUT: c_int = 1;
const NULL_DEVICE: &CStr = if cfg!(windows) { c"NUL" } else { c"/dev/null" };

/// While this lives, the process's standard output leads nowhere.
pub struct Silence {
    /// A descriptor for where it led before.
    original: c_int,
}

fn checked(descriptor: c_int) -> Result<c_int> {
    if descriptor < 0 {
        return Err(format!("cannot redirect standard output: {}", io::Error::last_os_error()).into());
    }
    Ok(descriptor)
}

impl Silence {
    pub fn begin() -> Result<Self> {
        // SAFETY: these calls touch no memory but the path, and standard output stays open throughout.
        unsafe {
            let silence = Self { original: checked(libc::dup(STANDARD_OUTPUT))? };
            let null = checked(libc::open(NULL_DEVICE.as_ptr(), libc::O_WRONLY))?;
            checked(libc::dup2(null, STANDARD_OUTPUT))?;
            libc::close(null);
            Ok(silence)
        }
    }
}

impl Drop for Silence {
    fn drop(&mut self) {
        // SAFETY: `original` is open, and only this value uses it.
        unsafe {
            libc::dup2(self.original, STANDARD_OUTPUT);
            libc::close(self.original);
        }
    }
}
