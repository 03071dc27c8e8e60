//! All the text of one compilation, laid end to end so that a position is one number.
//!
//! Each macro expansion takes a range of positions too. A position in it says both where the
//! token was spelled, in the macro's body, and where the macro was used.

use crate::clif::SourceLoc;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

/// A range of positions. The default is no place at all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Span {
    pub(crate) const NONE: Self = Self { start: 0, end: 0 };

    /// From the start of this span to the end of a later one. Either may come from a macro.
    pub(crate) fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end }
    }

    /// What an instruction keeps of its place.
    pub(crate) fn loc(self) -> SourceLoc {
        if self == Self::NONE { SourceLoc::default() } else { SourceLoc::new(self.start) }
    }

    /// The word at an instruction's place.
    pub(crate) fn at(loc: SourceLoc) -> Span {
        if loc.is_default() { Self::NONE } else { Span { start: loc.bits(), end: loc.bits() } }
    }
}

/// The text of a file as an editor saved it: UTF-8, or UTF-16 with its byte order mark.
pub(crate) fn decode(bytes: &[u8]) -> String {
    let (rest, unit_of): (_, fn([u8; 2]) -> u16) = match bytes {
        [0xff, 0xfe, rest @ ..] => (rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => (rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => return String::from_utf8_lossy(rest).into_owned(),
    };
    let (pairs, odd_byte) = rest.as_chunks();
    let mut text = String::from_utf16_lossy(&pairs.iter().map(|&pair| unit_of(pair)).collect::<Vec<_>>());
    if !odd_byte.is_empty() {
        text.push(char::REPLACEMENT_CHARACTER);
    }
    text
}

/// A carriage return that stands alone ends a line too.
pub(crate) fn with_line_feeds(text: String) -> String {
    if !text.contains('\r') {
        return text;
    }
    text.split("\r\n").map(|part| part.replace('\r', "\n")).collect::<Vec<_>>().join("\r\n")
}

pub(crate) struct File {
    pub(crate) name: Cow<'static, str>,
    pub(crate) text: Cow<'static, str>,
    /// Whether this is a piece of the standard library, which users cannot open.
    pub(crate) library: bool,
    /// For a place in a host's Rust source, whose text is not at hand: its line and column.
    pub(crate) rust_place: Option<(u32, u32)>,
    /// For the listing of a Cranelift function: each line whose instruction has a source location, with that.
    pub(crate) srclocs: Vec<(u32, u32)>,
    line_starts: OnceLock<Vec<u32>>,
    renumberings: Vec<Renumbering>,
}

/// What a `#line` directive says of the lines that follow it.
struct Renumbering {
    directive_line: u32,
    next_line: u32,
    name: Option<String>,
}

impl File {
    fn new(name: impl Into<Cow<'static, str>>, text: impl Into<Cow<'static, str>>) -> Self {
        Self {
            name: name.into(),
            text: text.into(),
            library: false,
            rust_place: None,
            srclocs: Vec::new(),
            line_starts: OnceLock::new(),
            renumberings: Vec::new(),
        }
    }

    fn line_starts(&self) -> &[u32] {
        let after_newlines = self.text.match_indices('\n').map(|(at, _)| at as u32 + 1);
        self.line_starts.get_or_init(|| std::iter::once(0).chain(after_newlines).collect())
    }

    /// The line, from 1, that holds an offset.
    pub(crate) fn line_of(&self, offset: usize) -> u32 {
        self.line_starts().partition_point(|&start| start as usize <= offset) as u32
    }

    pub(crate) fn line_start(&self, line: u32) -> usize {
        self.line_starts().get(line as usize - 1).map_or(self.text.len(), |&start| start as usize)
    }

    /// The file name and line number that `#line` directives give to a line.
    pub(crate) fn presumed(&self, line: u32) -> (&str, u32) {
        let earlier = self.renumberings.partition_point(|entry| entry.directive_line < line);
        let Some(last) = self.renumberings[..earlier].last() else { return (&self.name, line) };
        (last.name.as_deref().unwrap_or(&self.name), last.next_line.saturating_add(line - last.directive_line - 1))
    }
}

enum Origin {
    File(Box<File>),
    Expansion { spelled_at: u32, call: Span },
}

struct Region {
    start: u32,
    origin: Origin,
}

/// A range of bytes in one file.
pub(crate) struct Excerpt<'s> {
    pub(crate) file: &'s File,
    pub(crate) range: Range<usize>,
}

/// A place as people write it. Lines and columns count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Location<'s> {
    pub(crate) file: &'s str,
    pub(crate) line: u32,
    pub(crate) column: u32,
    /// Whether the place is inside the standard library.
    pub(crate) library: bool,
}

#[derive(Default)]
pub(crate) struct SourceMap {
    regions: Vec<Region>,
    end: u32,
}

impl SourceMap {
    /// How many positions have been given out. The preprocessor's limits keep this far below 2^32.
    pub(crate) fn size(&self) -> u32 {
        self.end
    }

    fn add(&mut self, length: u32, origin: Origin) -> u32 {
        let start = self.end + 1;
        self.end = start + length;
        self.regions.push(Region { start, origin });
        start
    }

    fn add_text(&mut self, file: File) -> u32 {
        self.add(file.text.len() as u32, Origin::File(Box::new(file)))
    }

    /// Adds a file, and gives the position of its first byte.
    pub(crate) fn add_file(&mut self, name: impl Into<Cow<'static, str>>, text: impl Into<Cow<'static, str>>) -> u32 {
        self.add_text(File::new(name, text))
    }

    /// Adds a piece of the standard library without copying it, and gives the position of its first byte.
    pub(crate) fn add_library(&mut self, text: &'static str) -> u32 {
        self.add_text(File { library: true, ..File::new("<standard library>", text) })
    }

    /// Adds a place in a host's Rust source, and gives the position that stands for it.
    pub(crate) fn add_rust_place(&mut self, place: &std::panic::Location<'static>) -> u32 {
        self.add_text(File { rust_place: Some((place.line(), place.column())), ..File::new(place.file(), "") })
    }

    /// Adds the listing of a Cranelift function, and gives the position of its first byte.
    pub(crate) fn add_listing(&mut self, name: String, text: String, srclocs: Vec<(u32, u32)>) -> u32 {
        self.add_text(File { srclocs, ..File::new(name, text) })
    }

    /// Adds one use of a macro, and gives the position that stands for the start of its body.
    pub(crate) fn add_expansion(&mut self, body: Span, call: Span) -> u32 {
        self.add(body.end - body.start, Origin::Expansion { spelled_at: body.start, call })
    }

    /// Records a `#line` directive that ends at `position`.
    pub(crate) fn renumber(&mut self, position: u32, next_line: u32, name: Option<String>) {
        let Some(index) = self.region_index(position) else { return };
        if let Region { start, origin: Origin::File(file) } = &mut self.regions[index] {
            let directive_line = file.line_of((position - *start) as usize);
            let name = name.or_else(|| file.renumberings.last()?.name.clone());
            file.renumberings.push(Renumbering { directive_line, next_line, name });
        }
    }

    fn region_index(&self, position: u32) -> Option<usize> {
        self.regions.partition_point(|region| region.start <= position).checked_sub(1)
    }

    /// The use of the macro whose body gave the token at `position`.
    pub(crate) fn macro_call(&self, position: u32) -> Option<Span> {
        match self.regions[self.region_index(position)?].origin {
            Origin::Expansion { call, .. } => Some(call),
            Origin::File(_) => None,
        }
    }

    /// The span itself, or the outermost use of a macro that gave it.
    pub(crate) fn outermost(&self, mut span: Span) -> Span {
        while let Some(call) = self.macro_call(span.start) {
            span.start = call.start;
        }
        while let Some(call) = self.macro_call(span.end) {
            span.end = call.end;
        }
        span
    }

    /// Where a span's text is spelled. Of one whose ends lie apart, this is the first word.
    pub(crate) fn excerpt(&self, span: Span) -> Option<Excerpt<'_>> {
        let index = self.region_index(span.start)?;
        let region = &self.regions[index];
        let whole = span.start < span.end && self.region_index(span.end) == Some(index);
        let (offset, length) = (span.start - region.start, if whole { span.end - span.start } else { 0 });
        match &region.origin {
            Origin::Expansion { spelled_at, .. } => {
                self.excerpt(Span { start: spelled_at + offset, end: spelled_at + offset + length })
            }
            Origin::File(file) => {
                let start = file.text.floor_char_boundary(offset as usize);
                let word = file.text[start..].bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
                let length = if whole { length as usize } else { word.count().max(1) };
                Some(Excerpt { file, range: start..file.text.ceil_char_boundary(start + length) })
            }
        }
    }

    /// The text of a span, as it is spelled.
    pub(crate) fn text(&self, span: Span) -> &str {
        self.excerpt(span).map_or("", |excerpt| &excerpt.file.text[excerpt.range])
    }

    /// The place of a position, or of the outermost use of a macro that gave it. Its column counts bytes.
    pub(crate) fn locate(&self, position: u32) -> Option<Location<'_>> {
        let start = self.outermost(Span { start: position, end: 0 }).start;
        let Excerpt { file, range } = self.excerpt(Span { start, end: start + 1 })?;
        let line = file.line_of(range.start);
        let column = (range.start - file.line_start(line)) as u32 + 1;
        let (name, line) = file.presumed(line);
        let (line, column) = file.rust_place.unwrap_or((line, column));
        Some(Location { file: name, line, column, library: file.library })
    }
}
