//! The whole list of arguments: the command line with its `@file`s, and then `ISPC_ARGS`.

use std::ffi::OsString;
use std::io::Read;
use std::path::PathBuf;
use std::{env, fs};

/// How many `@file`s may be read, which also ends one that names itself.
const MOST_FILES: usize = 100;
const MOST_BYTES: u64 = 16 << 20;

/// Gives the arguments, and the files that some of them came from.
pub fn all() -> Result<(Vec<OsString>, Vec<PathBuf>), String> {
    let mut pending: Vec<OsString> = env::args_os().skip(1).collect();
    pending.extend(split(&env::var("ISPC_ARGS").unwrap_or_default()));
    pending.reverse();
    let (mut arguments, mut files) = (Vec::new(), Vec::new());
    while let Some(argument) = pending.pop() {
        let Some(path) = argument.to_str().and_then(|text| text.strip_prefix('@')) else {
            arguments.push(argument);
            continue;
        };
        if files.len() == MOST_FILES {
            return Err(format!("`@{path}` is past the limit of {MOST_FILES} files of arguments"));
        }
        let (path, mut bytes) = (path.trim_matches('"'), Vec::new());
        let read = fs::File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes));
        if read.map_err(|error| format!("cannot read `{path}`: {error}"))? as u64 > MOST_BYTES {
            return Err(format!("`@{path}` is past the limit of {} MiB", MOST_BYTES >> 20));
        }
        pending.extend(split(&encoding_rs::UTF_8.decode(&bytes).0).into_iter().rev());
        files.push(path.into());
    }
    Ok((arguments, files))
}

/// Cuts at white space outside double quotes. A backslash escapes only a quote, as it is part of Windows paths.
fn split(text: &str) -> Vec<OsString> {
    let (mut words, mut word, mut quoted) = (Vec::new(), None::<String>, false);
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\\' if characters.next_if_eq(&'"').is_some() => word.get_or_insert_default().push('"'),
            '"' => (quoted, word) = (!quoted, word.or(Some(String::new()))),
            _ if character.is_whitespace() && !quoted => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.into_iter().chain(word).map(OsString::from).collect()
}
