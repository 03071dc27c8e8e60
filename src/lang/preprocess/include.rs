//! Finds, opens and closes files.

use super::{Flow, Preprocessor, is_directive, is_punct};
use crate::lang::lex::{self, Name, Punct, Token, TokenKind};
use crate::lang::stdlib;
use crate::source::diagnostic::Diagnostic;
use crate::source::limits;
use crate::source::{self, Span};
use rustc_hash::{FxHashMap, FxHashSet};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

/// Where included files come from.
#[derive(Clone, Debug, Default)]
pub(crate) struct Includes {
    /// Searched in order, after the including file's own folder.
    pub(crate) directories: Vec<PathBuf>,
    /// Files that exist only in memory. They hide those on disk.
    in_memory: FxHashMap<PathBuf, String>,
}

enum Found<'a> {
    InMemory(&'a str),
    OnDisk,
}

impl Includes {
    pub(crate) fn add(&mut self, path: &Path, text: String) {
        self.in_memory.insert(normalize(path), text);
    }

    /// Looks for a header, beside the file that includes it if its name was in quotes.
    fn find(&self, name: &str, beside: Option<&Path>) -> Option<(PathBuf, Found<'_>)> {
        let name = name.replace('\\', "/");
        let folders = beside.into_iter().chain(self.directories.iter().map(PathBuf::as_path));
        let paths: Vec<PathBuf> = folders.map(|folder| folder.join(&name)).collect();
        let bare = PathBuf::from(&name);
        for path in paths.iter().chain([&bare]) {
            if let Some((path, text)) = self.in_memory.get_key_value(&normalize(path)) {
                return Some((path.clone(), Found::InMemory(text)));
            }
        }
        if let Some(path) = paths.into_iter().find(|path| path.is_file()) {
            return Some((path, Found::OnDisk));
        }
        stdlib::header(&name).map(|text| (bare, Found::InMemory(text)))
    }
}

/// The path without its `.` and `..`.
fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => _ = normal.pop(),
            _ => normal.push(component),
        }
    }
    normal
}

/// Reads and decodes a source, but not much more of it than the limit allows.
pub(crate) fn read_source(reader: impl Read) -> io::Result<String> {
    let mut bytes = Vec::with_capacity(1 << 13);
    reader.take(2 * limits::SOURCE_BYTES as u64 + 4).read_to_end(&mut bytes)?;
    Ok(source::decode(&bytes))
}

pub(super) struct OpenFile {
    path: PathBuf,
    /// The same for every path to this file.
    identity: PathBuf,
    tokens: Vec<Token>,
    at: usize,
    /// How many conditionals were open before it.
    pub(super) outer_conditionals: usize,
}

impl OpenFile {
    pub(super) fn peek(&self) -> Token {
        self.tokens[self.at]
    }

    pub(super) fn advance(&mut self) -> Token {
        let token = self.peek();
        if token.kind != TokenKind::Eof {
            self.at += 1;
        }
        token
    }

    pub(super) fn rest_of_line(&mut self) -> Vec<Token> {
        let line: Vec<_> = self.tokens[self.at..].iter().copied().take_while(|token| !token.starts_line).collect();
        self.at += line.len();
        line
    }
}

#[derive(Default)]
pub(super) struct SeenFiles {
    pub(super) dependencies: Vec<PathBuf>,
    identities: FxHashMap<PathBuf, PathBuf>,
    once: FxHashSet<PathBuf>,
    /// For a file that is one `#ifndef` from end to end, the macro that it tests.
    guards: FxHashMap<PathBuf, Option<Name>>,
    opened: usize,
    bytes: usize,
    tokens: usize,
}

impl Preprocessor<'_> {
    pub(super) fn open(&mut self, path: &Path, identity: PathBuf, text: String, from: Span) -> Flow {
        self.seen.bytes += text.len();
        self.seen.opened += 1;
        if let Some(message) = self.passed_limit(path) {
            return self.stop(Diagnostic::error(from, message));
        }
        let text = source::with_line_feeds(text);
        let tokens = lex::scan(&text, self.sources.size() + 1, self.names);
        self.sources.add_file(path.display().to_string(), text);
        let room = limits::SOURCE_TOKENS.saturating_sub(self.seen.tokens);
        if let Some(first_past) = tokens.get(room) {
            let message = format!("the source passes the limit of {} tokens here", limits::SOURCE_TOKENS);
            return self.stop(Diagnostic::error(first_past.span, message));
        }
        self.seen.tokens += tokens.len();
        let outer_conditionals = self.conditionals.len();
        self.files.push(OpenFile { path: path.into(), identity, tokens, at: 0, outer_conditionals });
        Ok(())
    }

    /// The message for a limit that opening this file passes, if it passes one.
    fn passed_limit(&self, path: &Path) -> Option<String> {
        if self.seen.bytes > limits::SOURCE_BYTES {
            Some(format!("`{}` takes the source past the limit of {} MiB", path.display(), limits::SOURCE_BYTES >> 20))
        } else if self.files.len() > limits::INCLUDE_DEPTH {
            Some(format!("includes are nested past the limit of {}", limits::INCLUDE_DEPTH))
        } else if self.seen.opened > limits::INCLUDES {
            Some(format!("files are included past the limit of {} times", limits::INCLUDES))
        } else {
            None
        }
    }

    pub(super) fn close(&mut self) {
        let Some(file) = self.files.pop() else { return };
        for open in self.conditionals.drain(file.outer_conditionals..) {
            self.diagnostics.error(open.span, "this conditional has no `#endif`");
        }
    }

    pub(super) fn include_only_once(&mut self) {
        let identity = self.file().identity.clone();
        self.seen.once.insert(identity);
    }

    /// Reads `"name"` or `<name>`, and says whether it was quoted.
    pub(super) fn header_name(&self, tokens: &[Token]) -> Option<(String, bool)> {
        let (&first, rest) = tokens.split_first()?;
        if let TokenKind::Str(text) = first.kind {
            return Some((self.names[text].trim_matches('"').to_owned(), true));
        }
        if !is_punct(first, Punct::Less) {
            return None;
        }
        let end = rest.iter().position(|&token| is_punct(token, Punct::Greater))?;
        Some((self.spell(rest[..end].iter().copied()), false))
    }

    /// The folder that is searched first: that of the including file, for a name in quotes.
    fn folder(&self, quoted: bool) -> Option<&Path> {
        match self.files.last() {
            Some(file) if quoted => Some(file.path.parent().unwrap_or(Path::new(""))),
            _ => None,
        }
    }

    pub(super) fn has_include(&self, name: &str, quoted: bool) -> bool {
        self.includes.find(name, self.folder(quoted)).is_some()
    }

    pub(super) fn include(&mut self, line: &[Token], span: Span) -> Flow {
        let mut header = self.header_name(line);
        if header.is_none() {
            let expanded = self.expand_line(line)?;
            header = self.header_name(&expanded);
        }
        let Some((name, quoted)) = header else {
            return self.stop(Diagnostic::error(span, "`#include` needs a \"file\" or a <file>"));
        };
        let Some((path, found)) = self.includes.find(&name, self.folder(quoted)) else {
            return self.stop(not_found(&name, span));
        };
        let identity = match found {
            Found::InMemory(_) => path.clone(),
            Found::OnDisk => {
                let canonical = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
                self.seen.identities.entry(path.clone()).or_insert_with_key(canonical).clone()
            }
        };
        let is_guarded = matches!(self.seen.guards.get(&identity), Some(&Some(guard)) if self.macros[guard].is_some());
        if is_guarded || self.seen.once.contains(&identity) {
            return Ok(());
        }
        let text = match found {
            Found::InMemory(text) => text.trim_start_matches('\u{feff}').to_owned(),
            Found::OnDisk => match std::fs::File::open(&path).and_then(read_source) {
                Ok(text) => text,
                Err(error) => return self.stop(Diagnostic::error(span, format!("cannot read `{name}`: {error}"))),
            },
        };
        self.open(&path, identity.clone(), text, span)?;
        let is_first_time = !self.seen.guards.contains_key(&identity);
        if is_first_time {
            let guard = self.files.last().and_then(|file| self.guard(&file.tokens));
            self.seen.guards.insert(identity, guard);
            if matches!(found, Found::OnDisk) {
                self.seen.dependencies.push(path);
            }
        }
        Ok(())
    }

    /// The macro that a file tests, if all of the file is one `#ifndef`. While that is defined, it need not be read.
    fn guard(&self, tokens: &[Token]) -> Option<Name> {
        let [hash, word, Token { kind: TokenKind::Ident(name), .. }, rest @ ..] = tokens else { return None };
        if !is_directive(*hash) || self.text(*word) != "ifndef" {
            return None;
        }
        let mut depth = 1;
        for (index, pair) in rest.windows(2).enumerate().filter(|(_, pair)| is_directive(pair[0])) {
            match self.text(pair[1]) {
                "if" | "ifdef" | "ifndef" => depth += 1,
                "endif" if depth == 1 => {
                    let ends_file = rest[index + 2].kind == TokenKind::Eof;
                    return ends_file.then_some(*name);
                }
                "endif" => depth -= 1,
                word if depth == 1 && word.starts_with("el") => return None,
                _ => {}
            }
        }
        None
    }
}

fn not_found(name: &str, span: Span) -> Diagnostic {
    Diagnostic::error(span, format!("cannot find the file `{name}`")).help("add its folder with `-I`")
}
