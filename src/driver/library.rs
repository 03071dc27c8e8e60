//! Compiles several sources into the objects of one static library, whose symbols no other library shares.
//!
//! A linker takes each symbol from the first library that has it, and says nothing of the others. So every symbol that
//! the library defines gets a tag, as `scale.5f3a`, and the library's own code and bindings use that name. The plain
//! names remain, for code that declares them by hand:
//!
//! - A function's is a jump to it, in an object of its own, which is linked only if something asks for that name.
//! - A variable's is a second symbol for it.

use super::object::{Generated, Part, generate};
use super::{Compiled, Input, Options};
use crate::abi::interface::MERGED_SUFFIX;
use crate::emit::{self, dispatch};
use crate::ir::{Definition, Linkage, Module};
use crate::isa::{self, Codes, Target};
use crate::source::report::Error;
use std::collections::BTreeMap;

pub(crate) struct Library {
    /// One for each source.
    pub(crate) objects: Vec<Compiled>,
    /// The objects that give functions their plain names.
    pub(crate) forwarders: Vec<Vec<u8>>,
}

/// A symbol that one of the library's objects defines.
struct Defined {
    /// The position of its source.
    source: usize,
    is_function: bool,
}

/// The tag goes before the endings that say something about a symbol.
pub(crate) fn tagged(name: &str, tag: &str) -> String {
    let end = name.find("@@").or_else(|| name.strip_suffix(MERGED_SUFFIX).map(str::len)).unwrap_or(name.len());
    format!("{}.{tag}{}", &name[..end], &name[end..])
}

pub(crate) fn compile(options: &Options, sources: &[Input], tag: &str) -> Result<Library, Error> {
    let generated = sources.iter().map(|source| generate(options, source)).collect::<Result<Vec<_>, _>>()?;
    let defined = defined_symbols(&generated, sources)?;
    let mut forwarders = Vec::new();
    for (name, symbol) in &defined {
        if symbol.is_function && !name.ends_with(MERGED_SUFFIX) {
            let target = generated[symbol.source].parts[0].target;
            forwarders.push(forwarder(options, &target, name, &tagged(name, tag))?);
        }
    }
    let mut objects = Vec::new();
    for (mut code, source) in generated.into_iter().zip(sources) {
        for part in &mut code.parts {
            add_tags(part, &defined, tag);
        }
        objects.push(code.write(options, source)?);
    }
    Ok(Library { objects, forwarders })
}

/// The symbols that other objects can see, but for the one that all dispatchers are meant to share.
fn defined_symbols(generated: &[Generated], sources: &[Input]) -> Result<BTreeMap<String, Defined>, Error> {
    let mut defined = BTreeMap::new();
    for (source, code) in generated.iter().enumerate() {
        for part in &code.parts {
            for (symbol, decl) in &part.module.symbols {
                let is_function = part.codes[symbol].is_some();
                let is_defined = is_function || matches!(decl.definition, Definition::Data(_));
                if !is_defined || decl.linkage == Linkage::Local || decl.name == isa::LEVEL_CAP {
                    continue;
                }
                let earlier = defined.insert(decl.name.clone(), Defined { source, is_function });
                if let Some(earlier) = earlier.filter(|_| decl.linkage == Linkage::Export) {
                    return Err(Error::new(format!(
                        "`{}` is defined by both `{}` and `{}`; rename one, or give each file a `Build` of its own",
                        decl.name,
                        sources[earlier.source].name.display(),
                        sources[source].name.display()
                    )));
                }
            }
        }
    }
    Ok(defined)
}

fn add_tags(part: &mut Part, defined: &BTreeMap<String, Defined>, tag: &str) {
    for (symbol, decl) in &mut part.module.symbols {
        if decl.linkage == Linkage::Local || !defined.contains_key(&decl.name) {
            continue;
        }
        let new_name = tagged(&decl.name, tag);
        let plain = std::mem::replace(&mut decl.name, new_name);
        if matches!(decl.definition, Definition::Data(_)) && !plain.starts_with(dispatch::HIDDEN) {
            part.aliases.push((symbol, plain));
        }
    }
}

/// An object whose one function, `name`, jumps to `callee`.
fn forwarder(options: &Options, target: &Target, name: &str, callee: &str) -> Result<Vec<u8>, Error> {
    let (mut module, mut codes) = (Module::default(), Codes::new());
    let (function, callee) = (module.declare(name, Linkage::Global), module.declare(callee, Linkage::Global));
    codes[function] = Some(target.backend().forwarder(callee));
    let layout = emit::object::Options { dllexport: options.dllexport, ..Default::default() };
    emit::object::write(&module, &codes, target, &layout).map_err(Error::new)
}
