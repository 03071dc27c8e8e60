//! Types as text: as people write them, and as parts of a symbol's name.

use super::{Convention, Shape, Signature, Ty, Types, Variability};
use crate::kernel::Scalar;
use crate::lang::lex::{Name, Names};

fn variability_word(variability: Variability) -> Option<String> {
    match variability {
        Variability::Unbound => None,
        Variability::Uniform => Some("uniform".into()),
        Variability::Varying => Some("varying".into()),
        Variability::Soa(width) => Some(format!("soa<{width}>")),
    }
}

fn scalar_letter(scalar: Scalar) -> char {
    match scalar {
        Scalar::Bool => 'b',
        Scalar::I8 => 't',
        Scalar::U8 => 'T',
        Scalar::I16 => 's',
        Scalar::U16 => 'S',
        Scalar::I32 => 'i',
        Scalar::U32 => 'I',
        Scalar::F16 => 'h',
        Scalar::F32 => 'f',
        Scalar::I64 => 'l',
        Scalar::U64 => 'L',
        Scalar::F64 => 'd',
    }
}

fn convention_letter(convention: Convention) -> char {
    match convention {
        Convention::Masked => 'M',
        Convention::Unmasked => 'U',
        Convention::C => 'X',
        Convention::Task => 'J',
        Convention::Vectorcall => 'W',
    }
}

impl Types {
    /// A type as it would stand in a cast.
    pub(in crate::lang) fn spell(&self, ty: Ty, names: &Names) -> String {
        self.spell_around(ty, String::new(), names)
    }

    /// A declaration of `inner`, which is a name or what has been derived so far.
    pub(in crate::lang) fn spell_around(&self, ty: Ty, inner: String, names: &Names) -> String {
        let qualifiers = ty.constant.then(|| "const".to_string()).into_iter().chain(variability_word(ty.variability));
        let joined =
            |words: Vec<String>| words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        let grouped = || if inner.starts_with(['*', '&']) { format!("({inner})") } else { inner.clone() };
        let named =
            |name: Option<Name>, kind: &str| name.map_or(format!("(unnamed {kind})"), |name| names[name].into());
        let base = match ty.shape {
            Shape::Error => return "(unknown)".into(),
            Shape::Overloaded(_) => return "(overloaded function)".into(),
            Shape::Void => return joined(vec![if ty.constant { "const void" } else { "void" }.into(), inner]),
            Shape::Scalar(scalar) => scalar.name().into(),
            Shape::Vector(scalar, length) => format!("{}<{length}>", scalar.name()),
            Shape::Enum(id) => named(self.enums[id].name, "enum"),
            Shape::Struct(id) => named(self.structs[id].name, "struct"),
            Shape::Pointer(to) => {
                let words = std::iter::once("*".into()).chain(qualifiers).chain([inner]);
                return self.spell_around(self[to], joined(words.collect()), names);
            }
            Shape::Reference(to) => return self.spell_around(self[to], format!("&{inner}"), names),
            Shape::Array(_, length) => {
                let length = length.map_or(String::new(), |length| length.to_string());
                return self.spell_around(self.part(ty, 0).ty, format!("{}[{length}]", grouped()), names);
            }
            Shape::Function(id) => {
                let Signature { params, result, convention } = &*self[id];
                let params: Vec<String> = params.iter().map(|&param| self.spell(param, names)).collect();
                let prefix = match convention {
                    Convention::Masked => "",
                    Convention::Unmasked => "unmasked ",
                    Convention::C => "extern \"C\" ",
                    Convention::Task => "task ",
                    Convention::Vectorcall => "extern \"C\" __vectorcall ",
                };
                let call = format!("{}({})", grouped(), params.join(", "));
                return format!("{prefix}{}", self.spell_around(*result, call, names));
            }
        };
        joined(qualifiers.chain([base, inner]).collect())
    }

    /// Appends letters and digits that no other type gives, and that are the same in every file.
    pub(in crate::lang) fn mangle(&self, ty: Ty, names: &Names, out: &mut String) {
        if ty.constant {
            out.push('K');
        }
        match ty.variability {
            Variability::Unbound | Variability::Uniform => {}
            Variability::Varying => out.push('v'),
            Variability::Soa(width) => out.push_str(&format!("O{width}_")),
        }
        let mut named = |letter: char, name: Option<Name>| {
            let name = name.map_or("", |name| &names[name]);
            out.push_str(&format!("{letter}{}_{name}", name.len()));
        };
        match ty.shape {
            Shape::Error | Shape::Void | Shape::Overloaded(_) => out.push('n'),
            Shape::Scalar(scalar) => out.push(scalar_letter(scalar)),
            Shape::Vector(scalar, length) => out.push_str(&format!("V{length}{}", scalar_letter(scalar))),
            Shape::Enum(id) => named('E', self.enums[id].name),
            Shape::Struct(id) => named('C', self.structs[id].name),
            Shape::Pointer(to) | Shape::Reference(to) => {
                out.push(if ty.is_pointer() { 'P' } else { 'R' });
                self.mangle(self[to], names, out);
            }
            Shape::Array(element, length) => {
                out.push_str(&format!("A{}_", length.unwrap_or(0)));
                self.mangle(self[element], names, out);
            }
            Shape::Function(id) => {
                let Signature { params, result, convention } = &*self[id];
                out.push(convention_letter(*convention));
                self.mangle(*result, names, out);
                for &param in params {
                    self.mangle(param, names, out);
                }
                out.push('e');
            }
        }
    }
}
