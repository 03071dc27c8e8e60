//! What stands before the declarators of a declaration: qualifiers, attributes and the base type.

use super::{Parsed, Parser, Role};
use crate::kernel::Scalar;
use crate::lang::lex::{Keyword, Punct, TokenKind};
use crate::lang::syntax::{
    Attribute, Base, Declaration, EnumSpecifier, Expr, Ident, Qualifiers, Specifiers, StructSpecifier,
};

fn scalar_keyword(keyword: Keyword) -> Option<Scalar> {
    Some(match keyword {
        Keyword::Bool => Scalar::Bool,
        Keyword::Int8 => Scalar::I8,
        Keyword::Uint8 => Scalar::U8,
        Keyword::Int16 => Scalar::I16,
        Keyword::Uint16 => Scalar::U16,
        Keyword::Int | Keyword::Int32 => Scalar::I32,
        Keyword::Uint | Keyword::Uint32 => Scalar::U32,
        Keyword::Int64 => Scalar::I64,
        Keyword::Uint64 => Scalar::U64,
        Keyword::Float16 => Scalar::F16,
        Keyword::Float => Scalar::F32,
        Keyword::Double => Scalar::F64,
        _ => return None,
    })
}

fn is_qualifier(keyword: Keyword) -> bool {
    use Keyword::*;
    matches!(keyword, Const | Uniform | Varying | Signed | Unsigned | Static | Extern | Typedef)
        || matches!(keyword, Export | Task | Inline | Noinline | Unmasked | Regcall | Vectorcall)
}

/// Words that may stand among specifiers and that change nothing.
fn is_ignored_specifier(word: &str) -> bool {
    matches!(word, "register" | "__declspec")
}

impl Parser<'_> {
    /// Whether the token this far ahead begins specifiers.
    pub(super) fn begins_type(&self, ahead: usize) -> bool {
        match (self.peek_at(ahead), self.peek_at(ahead + 1)) {
            (_, TokenKind::Keyword(Keyword::New)) => false,
            (TokenKind::Keyword(Keyword::Unmasked), TokenKind::Punct(Punct::LBrace)) => false,
            (TokenKind::Keyword(Keyword::Void | Keyword::Struct | Keyword::Enum | Keyword::Soa), _) => true,
            (TokenKind::Keyword(Keyword::Attribute), _) => true,
            (TokenKind::Keyword(keyword), _) => is_qualifier(keyword) || scalar_keyword(keyword).is_some(),
            (TokenKind::Ident(_), TokenKind::Ident(_)) => true,
            (TokenKind::Ident(name), TokenKind::Keyword(_)) if is_ignored_specifier(&self.names[name]) => true,
            (TokenKind::Ident(name), _) => self.role(name) == Role::Type,
            _ => false,
        }
    }

    /// specifiers: (qualifier | attribute | `soa` `<` width `>` | base (`<` length `>`)?)+
    pub(super) fn specifiers(&mut self) -> Parsed<Specifiers> {
        let start = self.span();
        let (mut base, mut qualifiers, mut extern_c) = (None, Qualifiers::default(), false);
        let (mut soa_width, mut vector_length, mut attributes) = (None, None, Vec::new());
        loop {
            let has_sign = qualifiers.has(Keyword::Signed) || qualifiers.has(Keyword::Unsigned);
            match self.peek() {
                TokenKind::Keyword(keyword) if is_qualifier(keyword) => {
                    self.advance();
                    qualifiers.add(keyword);
                    if keyword == Keyword::Extern && self.linkage()? {
                        extern_c = true;
                    }
                }
                TokenKind::Keyword(Keyword::Attribute) => self.attributes(&mut attributes)?,
                TokenKind::Keyword(Keyword::Soa) => {
                    self.advance();
                    soa_width = Some(self.angled()?);
                }
                TokenKind::Punct(Punct::Less) if (base.is_some() || has_sign) && vector_length.is_none() => {
                    vector_length = Some(self.angled()?);
                }
                _ if base.is_some() => break,
                TokenKind::Ident(name) if is_ignored_specifier(&self.names[name]) => {
                    self.advance();
                    if self.eat(Punct::LParen) {
                        self.separated(Self::ident)?;
                        self.expect(Punct::RParen)?;
                    }
                }
                // `unsigned` alone is a type, so what follows it may be the declarator.
                TokenKind::Ident(name) if has_sign && self.role(name) != Role::Type && !self.begins_type(0) => break,
                TokenKind::Punct(_) if has_sign => break,
                TokenKind::Ident(name)
                    if qualifiers != Qualifiers::default()
                        && self.role(name) != Role::Type
                        && self.ends_declarator(1) =>
                {
                    self.diagnostics.warning(self.span(), "this declaration has no type, so it is an `int`");
                    break;
                }
                _ => base = Some(self.base()?),
            }
        }
        let base = base.unwrap_or(Base::Scalar(Scalar::I32));
        Ok(Specifiers { base, qualifiers, extern_c, soa_width, vector_length, attributes, span: self.since(start) })
    }

    fn ends_declarator(&self, ahead: usize) -> bool {
        use Punct::{Assign, Comma, LBracket, LParen, RParen, Semicolon};
        matches!(self.peek_at(ahead), TokenKind::Punct(Assign | Semicolon | LBracket | Comma | LParen | RParen))
    }

    /// Takes the string after `extern`, and says whether there was one.
    fn linkage(&mut self) -> Parsed<bool> {
        let TokenKind::Str(text) = self.peek() else { return Ok(false) };
        let span = self.span();
        self.advance();
        match &self.names[text] {
            "\"C\"" if self.at(Punct::LBrace) => {
                self.fail(span, "`extern \"C\"` takes no braces: write it on each declaration")
            }
            "\"C\"" => Ok(true),
            "\"SYCL\"" => self.fail(span, "`extern \"SYCL\"` is for GPU targets, which lanelift does not support"),
            _ => self.fail(span, "the only linkage is `extern \"C\"`"),
        }
    }

    fn angled(&mut self) -> Parsed<Box<Expr>> {
        self.expect(Punct::Less)?;
        let value = self.angled_expression()?;
        self.close_angle()?;
        Ok(Box::new(value))
    }

    fn base(&mut self) -> Parsed<Base> {
        let base = match self.peek() {
            TokenKind::Keyword(Keyword::Struct) => return self.nested(Self::struct_specifier),
            TokenKind::Keyword(Keyword::Enum) => return self.enum_specifier(),
            TokenKind::Keyword(Keyword::Void) => Some(Base::Void),
            TokenKind::Keyword(keyword) => scalar_keyword(keyword).map(Base::Scalar),
            TokenKind::Ident(name) => Some(Base::Named(Ident { name, span: self.span() })),
            _ => None,
        };
        let Some(base) = base else { return self.expected("a type") };
        self.advance();
        Ok(base)
    }

    /// Takes `struct` or `enum`, and the name after it, which is needed unless a `{` follows.
    fn tag(&mut self) -> Parsed<Option<Ident>> {
        self.advance();
        if self.at(Punct::LBrace) {
            return Ok(None);
        }
        let name = self.ident()?;
        if self.at(Punct::LBrace) || !self.roles.current.contains_key(&name.name) {
            self.declare(name.name, Role::Type);
        }
        Ok(Some(name))
    }

    /// struct-specifier: `struct` name? (`{` (specifiers declarator,* `;`)* `}` attribute*)?
    fn struct_specifier(&mut self) -> Parsed<Base> {
        let mut specifier = StructSpecifier { name: self.tag()?, members: None, attributes: Vec::new() };
        if self.eat(Punct::LBrace) {
            let members = specifier.members.insert(Vec::new());
            while !self.eat(Punct::RBrace) {
                if self.eat(Punct::Semicolon) {
                    continue;
                }
                let specifiers = self.specifiers()?;
                let member = |parser: &mut Self| Ok((parser.declarator_with_name()?, None));
                let declarators = if self.at(Punct::Semicolon) { Vec::new() } else { self.separated(member)? };
                self.expect(Punct::Semicolon)?;
                members.push(Declaration { specifiers, declarators });
            }
            self.attributes(&mut specifier.attributes)?;
        }
        Ok(Base::Struct(Box::new(specifier)))
    }

    /// enum-specifier: `enum` name? (`{` (name (`=` conditional)?),* `}`)?
    fn enum_specifier(&mut self) -> Parsed<Base> {
        let name = self.tag()?;
        let enumerator = |parser: &mut Self| {
            let name = parser.ident()?;
            parser.declare(name.name, Role::Value);
            Ok((name, if parser.eat(Punct::Assign) { Some(parser.assignment()?) } else { None }))
        };
        let enumerators = if self.eat(Punct::LBrace) { Some(self.braced_list(enumerator)?) } else { None };
        Ok(Base::Enum(Box::new(EnumSpecifier { name, enumerators })))
    }

    /// attribute: `__attribute__` `((` (name (`(` assignment `)`)?),+ `))`
    fn attributes(&mut self, attributes: &mut Vec<Attribute>) -> Parsed<()> {
        while self.eat_keyword(Keyword::Attribute) {
            self.expect(Punct::LParen)?;
            self.expect(Punct::LParen)?;
            attributes.extend(self.separated(|parser| {
                let name = parser.ident()?;
                let argument = if parser.at(Punct::LParen) { Some(parser.parenthesized()?) } else { None };
                Ok(Attribute { name, argument })
            })?);
            self.expect(Punct::RParen)?;
            self.expect(Punct::RParen)?;
        }
        Ok(())
    }
}
