//! Items, declarations and type names.

use super::{Parsed, Parser, Role};
use crate::kernel::Scalar;
use crate::lang::lex::{Keyword, Punct, TokenKind};
use crate::lang::syntax::{
    Attribute, Base, Declaration, Declarator, Derivation, EnumSpecifier, Expr, ExprKind, Function, Ident, Item, Param,
    Qualifiers, Specifiers, StructSpecifier, Template, TemplateArg, TemplateParam, TypeName,
};
use std::rc::Rc;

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

    /// item: template | `export` `{` type-name,* `}` | function | declaration
    pub(super) fn item(&mut self) -> Parsed<Item> {
        if self.eat_keyword(Keyword::Template) {
            return self.template();
        }
        if self.peek_at(1) == TokenKind::Punct(Punct::LBrace) && self.eat_keyword(Keyword::Export) {
            self.advance();
            return Ok(Item::ExportedTypes(self.braced_list(Self::type_name)?));
        }
        let specifiers = self.specifiers()?;
        if self.eat(Punct::Semicolon) {
            return Ok(Item::Declaration(Declaration { specifiers, declarators: Vec::new() }));
        }
        let declarator = self.named_declarator(&specifiers)?;
        let ends_function = matches!(self.peek(), TokenKind::Eof | TokenKind::Punct(Punct::LBrace | Punct::Semicolon));
        if declarator.params().is_some() && ends_function && !specifiers.qualifiers.has(Keyword::Typedef) {
            return Ok(Item::Function(self.function(specifiers, declarator)?));
        }
        Ok(Item::Declaration(self.declaration_from(specifiers, declarator)?))
    }

    /// function: specifiers declarator (block | `;`)
    fn function(&mut self, specifiers: Specifiers, declarator: Declarator) -> Parsed<Function> {
        let Some(params) = declarator.params() else {
            return self.fail(declarator.span, "only a function can be a template");
        };
        // The head of a library function is all of its text.
        if self.eat(Punct::Semicolon) || self.peek() == TokenKind::Eof && self.is_library {
            return Ok(Function { specifiers, declarator, body: None });
        }
        let body = self.scoped(|parser| {
            for name in params.iter().filter_map(|param| param.ty.declarator.name) {
                parser.declare(name.name, Role::Value);
            }
            parser.block()
        })?;
        Ok(Function { specifiers, declarator, body: Some(body) })
    }

    /// template: `template` (`<` template-param,* `>`)? function
    fn template(&mut self) -> Parsed<Item> {
        let mut declared = None;
        let item = self.scoped(|parser| {
            let has_params = parser.eat(Punct::Less);
            let mut params = Vec::new();
            if has_params && !parser.eat(Punct::Greater) {
                params = parser.separated(Self::template_param)?;
                parser.close_angle()?;
            }
            let specifiers = parser.specifiers()?;
            let declarator = parser.named_declarator(&specifiers)?;
            declared = declarator.name;
            declared.into_iter().for_each(|ident| parser.declare(ident.name, Role::Template));
            let function = parser.function(specifiers, declarator)?;
            Ok(if has_params {
                Item::Template(Rc::new(Template { params, function }))
            } else {
                Item::Instantiation(function)
            })
        });
        declared.into_iter().for_each(|ident| self.declare(ident.name, Role::Template));
        item
    }

    /// template-param: (`typename` | specifiers) name
    fn template_param(&mut self) -> Parsed<TemplateParam> {
        let ty = if self.eat_keyword(Keyword::Typename) { None } else { Some(self.specifiers()?) };
        let name = self.ident()?;
        self.declare(name.name, if ty.is_none() { Role::Type } else { Role::Value });
        if self.at(Punct::Assign) {
            return self.fail(self.span(), "a template parameter cannot have a default");
        }
        Ok(TemplateParam { name, ty })
    }

    /// template-args: `<` (type-name | additive-expression),* `>`
    pub(super) fn template_args(&mut self) -> Parsed<Vec<TemplateArg>> {
        self.expect(Punct::Less)?;
        if self.eat(Punct::Greater) {
            return Ok(Vec::new());
        }
        let args = self.separated(|parser| match parser.begins_type(0) {
            true => Ok(TemplateArg::Type(parser.type_name()?)),
            false => Ok(TemplateArg::Value(parser.angled_expression()?)),
        })?;
        self.close_angle()?;
        Ok(args)
    }

    /// declaration: specifiers (declarator (`=` initializer)?),* `;`
    pub(super) fn declaration(&mut self) -> Parsed<Declaration> {
        let specifiers = self.specifiers()?;
        if self.eat(Punct::Semicolon) {
            return Ok(Declaration { specifiers, declarators: Vec::new() });
        }
        let first = self.named_declarator(&specifiers)?;
        self.declaration_from(specifiers, first)
    }

    fn declaration_from(&mut self, specifiers: Specifiers, mut declarator: Declarator) -> Parsed<Declaration> {
        let mut declarators = Vec::with_capacity(1);
        loop {
            let initializer = if self.eat(Punct::Assign) { Some(self.initializer()?) } else { None };
            declarators.push((declarator, initializer));
            if !self.eat(Punct::Comma) {
                self.expect(Punct::Semicolon)?;
                return Ok(Declaration { specifiers, declarators });
            }
            declarator = self.named_declarator(&specifiers)?;
        }
    }

    /// initializer: assignment | `{` initializer,* `}`
    pub(super) fn initializer(&mut self) -> Parsed<Expr> {
        let start = self.span();
        if !self.eat(Punct::LBrace) {
            return self.assignment();
        }
        let list = self.nested(|parser| parser.braced_list(Self::initializer))?;
        Ok(Expr { kind: ExprKind::List(list), span: self.since(start) })
    }

    /// type-name: specifiers declarator?
    pub(super) fn type_name(&mut self) -> Parsed<TypeName> {
        Ok(TypeName { specifiers: self.specifiers()?, declarator: self.declarator()? })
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
                    extern_c |= keyword == Keyword::Extern && self.linkage()?;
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

    fn declarator_with_name(&mut self) -> Parsed<Declarator> {
        let declarator = self.declarator()?;
        if declarator.name.is_some() { Ok(declarator) } else { self.expected("a name") }
    }

    /// Parses a declarator, and brings its name into scope.
    fn named_declarator(&mut self, specifiers: &Specifiers) -> Parsed<Declarator> {
        let declarator = self.declarator_with_name()?;
        if let Some(Ident { name, .. }) = declarator.name {
            if specifiers.qualifiers.has(Keyword::Typedef) {
                self.declare(name, Role::Type);
            } else if declarator.params().is_none() {
                self.declare(name, Role::Value);
            }
        }
        Ok(declarator)
    }

    /// pointers: (`*` qualifier* | `&`)*
    pub(super) fn pointers(&mut self) -> Vec<Derivation> {
        let mut derivations = Vec::new();
        loop {
            if self.eat(Punct::And) {
                derivations.push(Derivation::Reference);
            } else if self.eat(Punct::Star) {
                let mut qualifiers = Qualifiers::default();
                while let TokenKind::Keyword(keyword @ (Keyword::Const | Keyword::Uniform | Keyword::Varying)) =
                    self.peek()
                {
                    qualifiers.add(keyword);
                    self.advance();
                }
                derivations.push(Derivation::Pointer(qualifiers));
            } else {
                return derivations;
            }
        }
    }

    /// declarator: pointers (name template-args? | `(` declarator `)`)? (`[` assignment? `]` | `(` param,* `)`)*
    fn declarator(&mut self) -> Parsed<Declarator> {
        self.nested(|parser| {
            let start = parser.span();
            let mut derivations = parser.pointers();
            let is_group = parser.at(Punct::LParen)
                && match parser.peek_at(1) {
                    TokenKind::Punct(punct) => matches!(punct, Punct::Star | Punct::And | Punct::LParen),
                    TokenKind::Ident(_) => !parser.begins_type(1),
                    _ => false,
                };
            let mut declarator = if is_group {
                parser.advance();
                let inner = parser.declarator()?;
                parser.expect(Punct::RParen)?;
                inner
            } else {
                let name = parser.function_name();
                let has_args = name.is_some() && parser.at(Punct::Less);
                let template_args = if has_args { Some(parser.template_args()?) } else { None };
                Declarator { name, template_args, derivations: Vec::new(), span: start }
            };
            let pointers = derivations.len();
            while let Some(suffix) = parser.declarator_suffix()? {
                derivations.push(suffix);
            }
            derivations[pointers..].reverse();
            derivations.append(&mut declarator.derivations);
            let span = declarator.name.map_or(start, |name| name.span);
            Ok(Declarator { derivations, span, ..declarator })
        })
    }

    /// Takes a name, which may be `operator` with its symbol.
    pub(super) fn function_name(&mut self) -> Option<Ident> {
        let ident = self.optional_ident()?;
        let names_operator = matches!(self.peek_at(1), TokenKind::Punct(Punct::LParen | Punct::Less));
        match self.peek() {
            TokenKind::Punct(symbol) if names_operator && &self.names[ident.name] == "operator" => {
                self.advance();
                let name = self.names.intern(&format!("operator{}", symbol.text()));
                Some(Ident { name, span: self.since(ident.span) })
            }
            _ => Some(ident),
        }
    }

    fn declarator_suffix(&mut self) -> Parsed<Option<Derivation>> {
        if self.eat(Punct::LBracket) {
            let length = if self.at(Punct::RBracket) { None } else { Some(self.assignment()?) };
            self.expect(Punct::RBracket)?;
            return Ok(Some(Derivation::Array(length)));
        }
        if !self.eat(Punct::LParen) {
            return Ok(None);
        }
        if self.peek_at(1) == TokenKind::Punct(Punct::RParen) {
            self.eat_keyword(Keyword::Void);
        }
        let params = if self.at(Punct::RParen) { Vec::new() } else { self.separated(Self::param)? };
        self.expect(Punct::RParen)?;
        Ok(Some(Derivation::Function(params)))
    }

    /// param: type-name (`=` initializer)?
    fn param(&mut self) -> Parsed<Param> {
        if self.at(Punct::Ellipsis) {
            return self.fail(self.span(), "a function cannot take a variable number of arguments");
        }
        let ty = self.type_name()?;
        Ok(Param { ty, default: if self.eat(Punct::Assign) { Some(self.initializer()?) } else { None } })
    }
}
