//! Tokens, and the table that interns their spellings.

use crate::source::Span;
use rustc_hash::FxHashMap;
use std::sync::Arc;

macro_rules! spellings {
    ($type:ident: $($variant:ident $text:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum $type {
            $($variant),*
        }

        impl $type {
            pub(crate) fn text(self) -> &'static str {
                match self {
                    $(Self::$variant => $text),*
                }
            }

            #[inline]
            pub(super) fn spelled(text: &str) -> Option<Self> {
                match text {
                    $($text => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

spellings! {
    Keyword:
    Bool "bool" Break "break" Case "case" Cdo "cdo" Cfor "cfor" Cif "cif" Const "const" Continue "continue"
    Cwhile "cwhile" Default "default" Delete "delete" Do "do" Double "double" Else "else" Enum "enum"
    Export "export" Extern "extern" False "false" Float16 "float16" Float "float" For "for" Foreach "foreach"
    ForeachActive "foreach_active" ForeachTiled "foreach_tiled" ForeachUnique "foreach_unique" Goto "goto" If "if"
    In "in" Inline "inline" Int8 "int8" Int16 "int16" Int32 "int32" Int64 "int64" Int "int" InvokeSycl "invoke_sycl"
    Launch "launch" New "new" Noinline "noinline" Null "NULL" Print "print" Return "return" Signed "signed"
    Sizeof "sizeof" Soa "soa" Static "static" Struct "struct" Switch "switch" Sync "sync" Task "task"
    Template "template" True "true" Typedef "typedef" Typename "typename" Uint8 "uint8" Uint16 "uint16"
    Uint32 "uint32" Uint64 "uint64" Uint "uint" Uniform "uniform" Unmasked "unmasked" Unsigned "unsigned"
    Varying "varying" Void "void" While "while" Attribute "__attribute__" Regcall "__regcall"
    Vectorcall "__vectorcall"
}

spellings! {
    Punct:
    Ellipsis "..." ShlAssign "<<=" ShrAssign ">>=" Arrow "->" PlusPlus "++" MinusMinus "--" Shl "<<" Shr ">>"
    LessEq "<=" GreaterEq ">=" EqEq "==" NotEq "!=" AndAnd "&&" OrOr "||" PlusAssign "+=" MinusAssign "-="
    StarAssign "*=" SlashAssign "/=" PercentAssign "%=" AndAssign "&=" OrAssign "|=" CaretAssign "^=" HashHash "##"
    LParen "(" RParen ")" LBracket "[" RBracket "]" LBrace "{" RBrace "}" Comma "," Semicolon ";" Colon ":"
    Question "?" Dot "." Plus "+" Minus "-" Star "*" Slash "/" Percent "%" And "&" Or "|" Caret "^" Tilde "~"
    Not "!" Assign "=" Less "<" Greater ">" Hash "#"
}

/// An interned spelling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Name(u32);

impl cranelift_entity::EntityRef for Name {
    fn new(index: usize) -> Self {
        Self(index as u32)
    }

    fn index(self) -> usize {
        self.0 as usize
    }
}

/// The spellings of one compilation. Index it with a [`Name`] for the text.
#[derive(Default)]
pub(crate) struct Names {
    entries: Vec<(Arc<str>, Option<Keyword>)>,
    ids: FxHashMap<Arc<str>, Name>,
}

impl Names {
    pub(crate) fn intern(&mut self, text: &str) -> Name {
        if let Some(name) = self.get(text) {
            return name;
        }
        let (name, shared) = (Name(self.entries.len() as u32), Arc::<str>::from(text));
        self.entries.push((shared.clone(), Keyword::spelled(text)));
        self.ids.insert(shared, name);
        name
    }

    /// The name with this spelling, if it has been seen.
    pub(crate) fn get(&self, text: &str) -> Option<Name> {
        self.ids.get(text).copied()
    }

    /// What an identifier is once the preprocessor is done with it.
    pub(crate) fn word(&self, name: Name) -> TokenKind {
        self.entries[name.0 as usize].1.map_or(TokenKind::Ident(name), TokenKind::Keyword)
    }
}

impl std::ops::Index<Name> for Names {
    type Output = str;

    fn index(&self, name: Name) -> &str {
        &self.entries[name.0 as usize].0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TokenKind {
    Ident(Name),
    Keyword(Keyword),
    Punct(Punct),
    /// Anything that begins like a number. [`number`](super::number) gives its value.
    Number(Name),
    /// A string with its quotes. [`unescape`](super::unescape) gives its bytes.
    Str(Name),
    /// A `#pragma` for the parser, with the text that follows the word `pragma`, macros expanded.
    Pragma(Name),
    /// Text that is no token of the language. The parser never sees one.
    Stray(Name),
    Eof,
}

impl TokenKind {
    pub(crate) fn text(self, names: &Names) -> &str {
        match self {
            Self::Ident(name) | Self::Number(name) | Self::Str(name) | Self::Pragma(name) | Self::Stray(name) => {
                &names[name]
            }
            Self::Keyword(keyword) => keyword.text(),
            Self::Punct(punct) => punct.text(),
            Self::Eof => "",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Token {
    pub(crate) kind: TokenKind,
    pub(crate) span: Span,
    /// Whether it is the first on its line.
    pub(crate) starts_line: bool,
    /// Whether white space or a comment stands before it.
    pub(crate) spaced: bool,
}
