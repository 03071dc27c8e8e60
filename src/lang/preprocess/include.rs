//! Finds, opens and closes files.

use super::{Flow, Preprocessor, is, is_directive};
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
        let mut paths = folders.map(|folder| folder.join(&name));
        let in_memory = |path: PathBuf| {
            let (path, text) = self.in_memory.get_key_value(&normalize(&path))?;
            Some((path.clone(), Found::InMemory(text)))
        };
        (paths.clone().chain([PathBuf::from(&name)]).find_map(in_memory))
            .or_else(|| Some((paths.find(|path| path.is_file())?, Found::OnDisk)))
            .or_else(|| Some((PathBuf::from(&name), Found::InMemory(stdlib::header(&name)?))))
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
        self.at += usize::from(token.kind != TokenKind::Eof);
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
        let passed = if self.seen.bytes > limits::SOURCE_BYTES {
            format!("`{}` takes the source past the limit of {} MiB", path.display(), limits::SOURCE_BYTES >> 20)
        } else if self.files.len() > limits::INCLUDE_DEPTH {
            format!("includes are nested past the limit of {}", limits::INCLUDE_DEPTH)
        } else if self.seen.opened > limits::INCLUDES {
            format!("files are included past the limit of {} times", limits::INCLUDES)
        } else {
            let text = source::with_line_feeds(text);
            let tokens = lex::scan(&text, self.sources.size() + 1, self.names);
            self.sources.add_file(path.display().to_string(), text);
            let room = limits::SOURCE_TOKENS.saturating_sub(self.seen.tokens);
            if let Some(first_past) = tokens.get(room) {
                let passed = format!("the source passes the limit of {} tokens here", limits::SOURCE_TOKENS);
                return self.stop(Diagnostic::error(first_past.span, passed));
            }
            self.seen.tokens += tokens.len();

            let outer_conditionals = self.conditionals.len();
            self.files.push(OpenFile { path: path.into(), identity, tokens, at: 0, outer_conditionals });
            return Ok(());
        };
        self.stop(Diagnostic::error(from, passed))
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
        let end = rest.iter().position(|&token| is(token, Punct::Greater)).filter(|_| is(first, Punct::Less))?;
        Some((self.spell(rest[..end].iter().copied()), false))
    }

    fn folder(&self, quoted: bool) -> Option<&Path> {
        self.files.last().filter(|_| quoted).map(|file| file.path.parent().unwrap_or(Path::new("")))
    }

    pub(super) fn has_include(&self, name: &str, quoted: bool) -> bool {
        self.includes.find(name, self.folder(quoted)).is_some()
    }

    pub(super) fn include(&mut self, line: &[Token], span: Span) -> Flow {
        let header = match self.header_name(line) {
            None => self.expand_line(line).map(|line| self.header_name(&line))?,
            header => header,
        };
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
        let guard = self.seen.guards.get(&identity).copied();
        if self.seen.once.contains(&identity) || guard.flatten().is_some_and(|name| self.macros[name].is_some()) {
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
        if guard.is_none() {
            self.seen.guards.insert(identity, self.files.last().and_then(|file| self.guard(&file.tokens)));
            self.seen.dependencies.extend(matches!(found, Found::OnDisk).then_some(path));
        }
        Ok(())
    }

    fn guard(&self, tokens: &[Token]) -> Option<Name> {
        let [hash, word, Token { kind: TokenKind::Ident(name), .. }, rest @ ..] = tokens else { return None };
        if !is_directive(*hash) || self.text(*word) != "ifndef" {
            return None;
        }
        let mut depth = 1;
        for (index, pair) in rest.windows(2).enumerate().filter(|(_, pair)| is_directive(pair[0])) {
            match self.text(pair[1]) {
                "if" | "ifdef" | "ifndef" => depth += 1,
                "endif" if depth == 1 => return (index + 3 == rest.len()).then_some(*name),
                "endif" => depth -= 1,
                word if depth == 1 && word.starts_with("el") => return None,
                _ => {}
            }
        }
        None
    }
}

fn not_found(name: &str, span: Span) -> Diagnostic {
    match name {
        "amx.isph" => Diagnostic::error(span, "AMX is not supported"),
        _ => Diagnostic::error(span, format!("cannot find the file `{name}`")).help("add its folder with `-I`"),
    }
}
