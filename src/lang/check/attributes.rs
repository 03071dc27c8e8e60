//! `__attribute__((...))`: which are known, and what they ask for.

use super::Checker;
use crate::lang::limits;
use crate::lang::syntax::{Attribute, Expr, ExprKind};

impl Checker<'_> {
    /// Those that only inform an optimiser, or a GPU's, are checked and then have no effect.
    pub(super) fn check_attributes(&mut self, attributes: &[Attribute]) {
        for Attribute { name, argument } in attributes {
            match (&self.names[name.name], argument) {
                ("address_space", Some(space)) => {
                    if self.integer_constant(space, "an address space").is_some_and(|space| !(0..=4).contains(&space)) {
                        self.error(space.span, "an address space is a number from 0 to 4");
                    }
                }
                ("memory", Some(Expr { kind: ExprKind::Str(effect), span })) => {
                    if !matches!(&effect[..], b"none" | b"read" | b"write") {
                        self.error(*span, "the effect on memory is \"none\", \"read\" or \"write\"");
                    }
                }
                ("noescape" | "aligned" | "deprecated" | "external_only" | "unmangled" | "cdecl", _) => {}
                (unknown, _) => self.warning(name.span, format!("the unknown attribute `{unknown}` is ignored")),
            }
        }
    }

    pub(super) fn attribute<'a>(&self, attributes: &'a [Attribute], name: &str) -> Option<&'a Attribute> {
        attributes.iter().find(|attribute| &self.names[attribute.name.name] == name)
    }

    /// The alignment that `__attribute__((aligned(N)))` asks for, or 1.
    pub(super) fn requested_align(&mut self, attributes: &[Attribute]) -> u32 {
        match self.attribute(attributes, "aligned") {
            Some(Attribute { argument: Some(bytes), .. }) => {
                self.power_of_two(bytes, limits::ALIGNMENT, "an alignment").unwrap_or(1)
            }
            Some(Attribute { name, .. }) => {
                self.error(name.span, "`aligned` needs a number of bytes, as in `aligned(16)`");
                1
            }
            None => 1,
        }
    }
}
