//! Items, declarations and type names.

use super::{Parsed, Parser, Role};
use crate::lang::lex::{Keyword, Punct, TokenKind};
use crate::lang::syntax::{
    Declaration, Declarator, Expr, ExprKind, Function, Item, Specifiers, Template, TemplateArg, TemplateParam, TypeName,
};
use std::rc::Rc;

impl Parser<'_> {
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
        // The name is a template's both inside the scope of its parameters and after it, even if the body has errors.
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
            if let Some(ident) = declared {
                parser.declare(ident.name, Role::Template);
            }
            let function = parser.function(specifiers, declarator)?;
            Ok(if has_params {
                Item::Template(Rc::new(Template { params, function }))
            } else {
                Item::Instantiation(function)
            })
        });
        if let Some(ident) = declared {
            self.declare(ident.name, Role::Template);
        }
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
}
