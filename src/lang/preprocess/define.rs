//! `#define`: what a macro is, and how its definition is read.

use super::{Preprocessor, is_punct};
use crate::lang::lex::{Name, Punct, Token, TokenKind};
use crate::source::Span;
use crate::source::diagnostic::Diagnostic;
use rustc_hash::FxHashMap;
use std::rc::Rc;

pub(super) enum Macro {
    Text(Definition),
    File,
    Line,
    Counter,
    Date,
    Time,
    Pragma,
    /// An operator of `#if`, which `#ifdef` can test for.
    HasInclude,
}

pub(super) struct Definition {
    pub(super) name: Span,
    /// From its name to the end of its body.
    whole: Span,
    /// How many parameters it has, if it is like a function.
    pub(super) arity: Option<usize>,
    pub(super) variadic: bool,
    pub(super) body: Vec<(Token, Part)>,
}

impl Definition {
    /// The names of the parameters do not matter.
    fn means_same_as(&self, other: &Self) -> bool {
        let is_same = |((a, a_part), (b, b_part)): (&(Token, Part), &(Token, Part))| {
            a_part == b_part && (*a_part != Part::Itself || a.kind == b.kind)
        };
        self.arity == other.arity
            && self.body.len() == other.body.len()
            && self.body.iter().zip(&other.body).all(is_same)
    }
}

/// What a token of a macro's body stands for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Itself,
    Parameter(usize),
    Stringize,
    Paste,
    /// `__VA_OPT__`, with the distance to its closing parenthesis.
    Optional(usize),
}

#[derive(Default)]
struct Parameters {
    numbers: FxHashMap<Name, usize>,
    variadic: bool,
}

impl Preprocessor<'_> {
    pub(super) fn define_dynamic_macros(&mut self) {
        let dynamic = [
            ("__FILE__", Macro::File),
            ("__LINE__", Macro::Line),
            ("__COUNTER__", Macro::Counter),
            ("__DATE__", Macro::Date),
            ("__TIME__", Macro::Time),
            ("_Pragma", Macro::Pragma),
            ("__has_include", Macro::HasInclude),
        ];
        for (name, meaning) in dynamic {
            self.macros[self.names.intern(name)] = Some(Rc::new(meaning));
        }
    }

    pub(super) fn define(&mut self, line: &[Token], span: Span) {
        let Some(name) = self.macro_name(line, span) else { return };
        let new = match self.definition(line) {
            Ok(definition) => definition,
            Err(error) => return self.diagnostics.push(error),
        };
        if let Some(Macro::Text(old)) = self.macros[name].as_deref()
            && old.name.start > self.predefined_end
            && !old.means_same_as(&new)
        {
            let warning = Diagnostic::advisory(new.name, format!("the macro `{}` is redefined", &self.names[name]));
            self.diagnostics.push(warning.label(old.name, "it was defined here"));
        }
        self.macros[name] = Some(Rc::new(Macro::Text(new)));
    }

    /// A `#define` line for each macro, in alphabetical order.
    pub(super) fn definitions(&mut self) -> String {
        let mut texts = Vec::new();
        for meaning in self.macros.values() {
            if let Some(Macro::Text(definition)) = meaning.as_deref() {
                texts.push(self.sources.text(definition.whole).to_owned());
            }
        }
        texts.sort();
        let mut lines = String::new();
        for text in texts {
            let tokens = self.scan(&text, Span::NONE);
            lines += &format!("#define {}\n", self.spell(tokens));
        }
        lines
    }

    /// definition: name (`(` parameters `)`)? body
    fn definition(&mut self, line: &[Token]) -> Result<Definition, Diagnostic> {
        let (name, mut body, mut parameters) = (line[0].span, &line[1..], None);
        if body.first().is_some_and(|&open| is_punct(open, Punct::LParen) && !open.spaced) {
            let close = body.iter().position(|&token| is_punct(token, Punct::RParen));
            let close = close.ok_or_else(|| Diagnostic::error(body[0].span, "the parameters have no closing `)`"))?;
            (parameters, body) = (Some(self.parameters(&body[1..close], body[close].span)?), &body[close + 1..]);
        }
        let body = self.parts(body, parameters.as_ref())?;
        check_operators(&body)?;
        Ok(Definition {
            name,
            whole: name.to(line[line.len() - 1].span),
            arity: parameters.as_ref().map(|parameters| parameters.numbers.len()),
            variadic: parameters.is_some_and(|parameters| parameters.variadic),
            body,
        })
    }

    /// parameters: name,* with `...` or `name...` as the last. `close` is the place of the `)`.
    fn parameters(&mut self, list: &[Token], close: Span) -> Result<Parameters, Diagnostic> {
        let mut parameters = Parameters::default();
        if list.is_empty() {
            return Ok(parameters);
        }
        for group in list.split(|&token| is_punct(token, Punct::Comma)) {
            let place = group.first().map_or(close, |token| token.span);
            let dots = group.last().is_some_and(|&token| is_punct(token, Punct::Ellipsis));
            let name = match group[..group.len() - usize::from(dots)] {
                _ if parameters.variadic => return Err(Diagnostic::error(place, "no parameter can follow `...`")),
                [] if dots => self.names.intern("__VA_ARGS__"),
                [Token { kind: TokenKind::Ident(name), .. }] => name,
                _ => return Err(Diagnostic::error(place, "expected the name of a parameter")),
            };
            if parameters.numbers.insert(name, parameters.numbers.len()).is_some() {
                return Err(Diagnostic::error(place, "two parameters have this name"));
            }
            parameters.variadic = dots;
        }
        Ok(parameters)
    }

    /// Pairs each token of a body with what it stands for.
    fn parts(&self, body: &[Token], parameters: Option<&Parameters>) -> Result<Vec<(Token, Part)>, Diagnostic> {
        let (mut parts, mut optional_end) = (Vec::with_capacity(body.len()), 0);
        for (index, &token) in body.iter().enumerate() {
            let part = match (token.kind, parameters) {
                (TokenKind::Ident(name), Some(Parameters { variadic: true, .. }))
                    if &self.names[name] == "__VA_OPT__" =>
                {
                    let is_nested = index < optional_end;
                    optional_end = match closing(&body[index + 1..]) {
                        Some(length) if !is_nested => index + 1 + length,
                        _ => {
                            return Err(Diagnostic::error(
                                token.span,
                                "`__VA_OPT__` needs parentheses, and cannot nest",
                            ));
                        }
                    };
                    Part::Optional(optional_end - index)
                }
                (TokenKind::Ident(name), Some(parameters)) => {
                    parameters.numbers.get(&name).map_or(Part::Itself, |&number| Part::Parameter(number))
                }
                (TokenKind::Punct(Punct::Hash), Some(_)) => Part::Stringize,
                (TokenKind::Punct(Punct::HashHash), _) => Part::Paste,
                _ => Part::Itself,
            };
            parts.push((token, part));
        }
        Ok(parts)
    }
}

/// Refuses a `#` or a `##` that lacks an operand.
fn check_operators(body: &[(Token, Part)]) -> Result<(), Diagnostic> {
    for (index, &(token, part)) in body.iter().enumerate() {
        let problem = match (part, body.get(index + 1).map(|next| next.1)) {
            (Part::Stringize, Some(Part::Parameter(_) | Part::Optional(_))) => continue,
            (Part::Stringize, _) => "`#` must be followed by a parameter",
            (Part::Paste, next) if index == 0 || next.is_none() => "`##` needs a token on each side",
            _ => continue,
        };
        return Err(Diagnostic::error(token.span, problem));
    }
    Ok(())
}

/// The index of the parenthesis that closes the one that `tokens` begin with.
fn closing(tokens: &[Token]) -> Option<usize> {
    let mut depth = 0;
    for (index, token) in tokens.iter().enumerate() {
        match token.kind {
            TokenKind::Punct(Punct::LParen) => depth += 1,
            _ if depth == 0 => return None,
            TokenKind::Punct(Punct::RParen) if depth == 1 => return Some(index),
            TokenKind::Punct(Punct::RParen) => depth -= 1,
            _ => {}
        }
    }
    None
}
