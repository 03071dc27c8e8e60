//! The C preprocessor: from a file and its includes to the tokens that the parser reads.
//!
//! Tokens come from a stack of open files, and from a stack of what macros have given and is yet
//! to be read again. A macro is hidden until a marker below its expansion is reached, and a name
//! that is met while hidden stays so for good.

mod condition;
mod define;
mod directive;
mod expand;
mod include;
mod predefined;
mod print;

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
                    self.diagnostics.push(stray(&self.names[text], token.span));
                    continue;
                }
                _ => {}
            }
            tokens.push(token);
        }
    }

    /// Acts on a pragma, unless it is about a loop.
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

fn is(token: Token, punct: Punct) -> bool {
    token.kind == TokenKind::Punct(punct)
}

fn is_directive(token: Token) -> bool {
    token.starts_line && is(token, Punct::Hash)
}

/// Characters that word processors and web pages put in place of those that were typed.
const LOOK_ALIKES: &[(&str, &str, &str)] = &[
    ("\u{201c}\u{201d}\u{201e}", "a typographic quote", "a plain `\"`"),
    ("\u{2018}\u{2019}", "a typographic quote", "a plain `\"` around text"),
    ("\u{a0}\u{202f}", "a no-break space", "a plain space"),
    ("\u{2002}\u{2003}\u{2009}\u{3000}", "a typographic space", "a plain space"),
    ("\u{200b}\u{200c}\u{200d}\u{feff}", "an invisible character", "nothing"),
    ("\u{2013}\u{2014}\u{2212}", "a typographic dash", "a plain `-`"),
    ("\u{2026}", "a typographic ellipsis", "three dots"),
    ("\u{d7}", "a multiplication sign", "`*`"),
];

fn stray(text: &str, span: Span) -> Diagnostic {
    let first = text.chars().next().unwrap_or_default();
    let code = format!("U+{:04X}", u32::from(first));
    if let Some((_, name, plain)) = LOOK_ALIKES.iter().find(|(characters, ..)| characters.contains(first)) {
        return Diagnostic::error(span, format!("{name} ({code}) cannot stand in code")).help(format!("write {plain}"));
    }
    match first {
        '/' => Diagnostic::error(Span { end: span.start + 2, ..span }, "this comment has no closing `*/`"),
        '"' => Diagnostic::error(span, "this string has no closing quote"),
        '\'' => Diagnostic::error(span, "ISPC has no character constants").help("write the character's number"),
        '\u{fffd}' => Diagnostic::error(span, "bytes that are not UTF-8 can stand only in a comment"),
        _ => Diagnostic::error(span, format!("the character `{}` ({code}) cannot stand in code", first.escape_debug())),
    }
}
