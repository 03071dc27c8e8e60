//! The C preprocessor: from a file and its includes to the tokens that the parser reads.
//!
//! Tokens come from two stacks: the open files, and the *pending* tokens, which macros have produced and which must be
//! scanned again for more macros.
//!
//! A macro must not expand inside its own expansion. So it is *hidden* from when it is expanded until a marker is
//! reached, which lies below its tokens on the pending stack. A token that names a hidden macro is never expanded, not
//! even later. With `#define x x + 1`, `x` gives `x + 1`.

mod condition;
mod define;
mod directive;
mod expand;
mod include;
mod predefined;
mod print;
mod stray;

pub(crate) use include::{Includes, read_source};
pub use predefined::LANGUAGE_VERSION;
pub(crate) use predefined::{Platform, predefined};
pub(crate) use print::print;

use super::lex::{self, Name, Names, Punct, Token, TokenKind};
use crate::source::diagnostic::{Diagnostic, Diagnostics};
use crate::source::{SourceMap, Span};
use cranelift_entity::SecondaryMap;
use define::Macro;
use directive::Conditional;
use expand::{Pending, Piece};
use include::{OpenFile, SeenFiles};
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// A file to preprocess, with what is in force before its first line.
pub(crate) struct Input<'a> {
    pub(crate) path: &'a Path,
    pub(crate) text: String,
    /// Directives: those of [`predefined`], then the user's.
    pub(crate) predefined: String,
    pub(crate) command_line: String,
    pub(crate) includes: &'a Includes,
    /// Whether the tokens are for people to read, and so keep every pragma and stray character.
    pub(crate) verbatim: bool,
}

pub(crate) struct Output {
    /// Ends with `Eof`.
    pub(crate) tokens: Vec<Token>,
    /// The files that were included from disk, each once.
    pub(crate) dependencies: Vec<PathBuf>,
    /// If the input is `verbatim`, a `#define` line for each macro that is left.
    pub(crate) macros: String,
}

/// A limit was passed or a file is missing, so that what follows would only give more errors.
struct Stop;

type Flow<T = ()> = Result<T, Stop>;

/// Which warnings `#pragma ignore warning` keeps from the next line.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ignored {
    All,
    Performance,
}

struct Preprocessor<'a> {
    names: &'a mut Names,
    sources: &'a mut SourceMap,
    diagnostics: &'a mut Diagnostics,
    includes: &'a Includes,
    files: Vec<OpenFile>,
    seen: SeenFiles,
    conditionals: Vec<Conditional>,
    macros: SecondaryMap<Name, Option<Rc<Macro>>>,
    hidden: SecondaryMap<Name, bool>,
    /// What `#pragma push_macro` has saved.
    saved_macros: FxHashMap<Name, Vec<Option<Rc<Macro>>>>,
    pending: Vec<Pending>,
    /// Where the predefined macros end.
    predefined_end: u32,
    argument_depth: usize,
    macro_tokens: usize,
    counter: u32,
}

pub(crate) fn preprocess(
    input: Input,
    names: &mut Names,
    sources: &mut SourceMap,
    diagnostics: &mut Diagnostics,
) -> Output {
    let mut preprocessor = Preprocessor {
        names,
        sources,
        diagnostics,
        includes: input.includes,
        files: Vec::new(),
        seen: SeenFiles::default(),
        conditionals: Vec::new(),
        macros: SecondaryMap::new(),
        hidden: SecondaryMap::new(),
        saved_macros: FxHashMap::default(),
        pending: Vec::new(),
        predefined_end: 0,
        argument_depth: 0,
        macro_tokens: 0,
        counter: 0,
    };
    let mut tokens = Vec::with_capacity(input.text.len() / 4);
    let verbatim = input.verbatim;
    if preprocessor.run(input, &mut tokens).is_err() {
        tokens = vec![Token { kind: TokenKind::Eof, span: Span::NONE, starts_line: true, spaced: false }];
    }
    let macros = if verbatim { preprocessor.definitions() } else { String::new() };
    Output { tokens, macros, dependencies: preprocessor.seen.dependencies }
}

impl Preprocessor<'_> {
    fn run(&mut self, input: Input, tokens: &mut Vec<Token>) -> Flow {
        self.define_dynamic_macros();
        self.predefined_end = self.sources.size() + 1 + input.predefined.len() as u32;
        let files = [
            (Path::new("<built-in>"), input.predefined),
            (Path::new("<command line>"), input.command_line),
            (input.path, input.text),
        ];
        for (path, text) in files {
            // Only the last file keeps its `Eof`.
            tokens.pop();
            self.open(path, path.into(), text, Span::NONE)?;
            self.read_file(tokens, input.verbatim)?;
        }
        Ok(())
    }

    /// Reads to the end of the outermost file, leaving its `Eof` as the last token.
    fn read_file(&mut self, tokens: &mut Vec<Token>, verbatim: bool) -> Flow {
        let mut ignoring = None;
        loop {
            let mut token = self.next_expanded()?.token;
            if let Some(ignored) = ignoring.take_if(|_| !matches!(token.kind, TokenKind::Pragma(_))) {
                self.ignore_warnings(token.span, ignored);
            }
            match token.kind {
                TokenKind::Ident(name) => token.kind = self.names.word(name),
                TokenKind::Eof => {
                    self.close();
                    if self.files.is_empty() {
                        tokens.push(token);
                        return Ok(());
                    }
                    continue;
                }
                _ if verbatim => {}
                TokenKind::Pragma(text) if !self.is_for_parser(text, token.span, &mut ignoring) => continue,
                TokenKind::Stray(text) => {
                    self.diagnostics.push(stray::error(&self.names[text], token.span));
                    continue;
                }
                _ => {}
            }
            tokens.push(token);
        }
    }

    /// Says whether a pragma is about a loop, and so goes to the parser. Any other is dealt with here.
    fn is_for_parser(&mut self, text: Name, span: Span, ignoring: &mut Option<Ignored>) -> bool {
        let text = &self.names[text];
        match text.replace(' ', "").as_str() {
            "ignorewarning" | "ignorewarning(all)" => *ignoring = Some(Ignored::All),
            "ignorewarning(perf)" => *ignoring = Some(Ignored::Performance),
            _ if matches!(text.split([' ', '(']).next(), Some("unroll" | "nounroll")) => return true,
            _ => self.diagnostics.warning(span, format!("unknown pragma `{text}` is ignored")),
        }
        false
    }

    fn ignore_warnings(&mut self, first: Span, ignored: Ignored) {
        let start = self.sources.outermost(first).start;
        if let Some(excerpt) = self.sources.excerpt(Span { start, end: start }) {
            let end = excerpt.file.line_start(excerpt.file.line_of(excerpt.range.start) + 1);
            let line = Span { start, end: start + (end - excerpt.range.start) as u32 };
            self.diagnostics.ignore_warnings(line, ignored == Ignored::Performance);
        }
    }

    /// The next token, with directives obeyed but macros left alone. It stays at a file's end.
    fn next(&mut self) -> Flow<Piece> {
        loop {
            match self.pending.pop() {
                Some(Pending::Piece(piece)) => return Ok(piece),
                Some(Pending::EndOf(name)) => self.hidden[name] = false,
                None => {
                    let token = self.file().advance();
                    if !is_directive(token) {
                        return Ok(token.into());
                    }
                    self.directive(token)?;
                }
            }
        }
    }

    fn file(&mut self) -> &mut OpenFile {
        self.files.last_mut().expect("a file is open while tokens are read")
    }

    fn text(&self, token: Token) -> &str {
        token.kind.text(self.names)
    }

    /// The tokens as they would be written, on one line.
    fn spell(&self, tokens: impl IntoIterator<Item = Token>) -> String {
        let mut text = String::new();
        for token in tokens {
            if (token.spaced || token.starts_line) && !text.is_empty() {
                text.push(' ');
            }
            text.push_str(self.text(token));
        }
        text
    }

    /// The tokens of text that the preprocessor itself has made, all placed at `span`.
    fn scan(&mut self, text: &str, span: Span) -> Vec<Token> {
        let mut tokens = lex::scan(text, 0, self.names);
        tokens.pop();
        tokens.into_iter().map(|token| Token { span, starts_line: false, ..token }).collect()
    }

    fn stop<T>(&mut self, diagnostic: Diagnostic) -> Flow<T> {
        self.diagnostics.push(diagnostic);
        Err(Stop)
    }
}

fn is_punct(token: Token, punct: Punct) -> bool {
    token.kind == TokenKind::Punct(punct)
}

fn is_directive(token: Token) -> bool {
    token.starts_line && is_punct(token, Punct::Hash)
}
