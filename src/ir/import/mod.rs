//! Builds Cranelift's functions again out of our operations, whether they come from text or from a host's memory.
//!
//! | File | Job |
//! | --- | --- |
//! | `reader` | Blocks, values, branches and calls |
//! | `natural` | Instructions that are one operation, or that only vectors have |
//! | `scalar` | Instructions that ordinary scalar code has, and that take several operations or may trap |
//! | `memory` | A host's functions and data, as a whole module |

pub(crate) mod memory;
mod natural;
mod reader;
mod scalar;

use super::{Conv, Definition, Fault, Inline, Linkage, Module, Op, Patterns, SourceLoc, Symbol, names};
use cranelift_codegen::ir::entities::AnyEntity;
use cranelift_codegen::ir::{ExternalName, Function, LibCall, Signature, UserExternalName};
use cranelift_codegen::isa::CallConv;
use cranelift_entity::EntitySet;
use rustc_hash::{FxHashMap, FxHashSet};

/// Stands for a signature in text that names no convention.
pub(crate) const UNSTATED: CallConv = CallConv::Probestack;

/// What is wrong with an instruction, as words that follow its name.
type Built<T = super::Value> = Result<T, String>;

/// How closely the arithmetic follows Cranelift's.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Rules {
    /// Whether a scalar division is checked, so that it traps or not exactly where Cranelift's does.
    pub(crate) checks_divisions: bool,
    /// Whether `fma` must call the C library to round once, as the target cannot fuse.
    pub(crate) calls_fma: bool,
}

/// A module that Cranelift's functions are being added to.
#[derive(Default)]
pub(crate) struct Importer {
    pub(crate) module: Module,
    rules: Rules,
    /// In text, names have escapes, some stand for pseudo-operations, and a signature's convention is obeyed.
    is_text: bool,
    by_name: FxHashMap<String, Symbol>,
    /// The symbols that `cranelift-module` has given numbers to.
    by_number: FxHashMap<UserExternalName, Symbol>,
    /// The functions that have a body, or are going to get one.
    defined: EntitySet<Symbol>,
    /// The functions of a text as it spells them. One that is named like an operation hides it.
    spellings: FxHashSet<String>,
}

/// The name of a symbol that Cranelift knows only by its numbers, which is `u0_3` for `u0:3`.
pub(crate) fn numbered_name(name: &UserExternalName) -> String {
    format!("u{}_{}", name.namespace, name.index)
}

impl Importer {
    pub(crate) fn for_text(rules: Rules) -> Self {
        Self { rules, is_text: true, ..Self::default() }
    }

    /// The symbol with a name. A new one is an import.
    pub(crate) fn symbol_named(&mut self, name: String) -> Symbol {
        *self.by_name.entry(name).or_insert_with_key(|name| self.module.declare(name, Linkage::Global))
    }

    /// Declares a function that will be defined, by its name as the source spells it.
    pub(crate) fn declare_function(&mut self, spelling: &str, linkage: Linkage) -> Result<Symbol, String> {
        let symbol = self.symbol_named(if self.is_text { names::unescape(spelling) } else { spelling.into() });
        if !self.defined.insert(symbol) {
            return Err(format!("`%{spelling}` is defined twice"));
        }
        self.module.symbols[symbol].linkage = linkage;
        self.spellings.insert(spelling.into());
        Ok(symbol)
    }

    /// `place` says where each of the function's blocks and instructions is in the source.
    pub(crate) fn define_function(
        &mut self,
        symbol: Symbol,
        clif: &Function,
        place: &dyn Fn(AnyEntity) -> SourceLoc,
    ) -> Result<(), Fault> {
        let func = reader::rebuild(self, symbol, clif, place)?;
        self.module.define(symbol, Definition::Function(Box::new(func), Inline::ByCost));
        Ok(())
    }

    /// Unless a text says otherwise, a function that C could call is a C function.
    pub(crate) fn convention(&self, signature: &Signature) -> Conv {
        let has_vectors = signature.params.iter().chain(&signature.returns).any(|param| param.value_type.is_vector());
        let suits_c = !has_vectors && signature.returns.len() <= 1;
        match signature.call_conv {
            CallConv::SystemV | CallConv::WindowsFastcall | CallConv::AppleAarch64 => Conv::C,
            CallConv::Winch if self.is_text => Conv::Vectorcall,
            CallConv::PreserveAll if self.is_text => Conv::ResultAddress,
            stated if suits_c && (stated == UNSTATED || !self.is_text) => Conv::C,
            _ => Conv::Lanes,
        }
    }

    /// The pseudo-operation that a name stands for, if it is reserved.
    fn operation(&self, name: &ExternalName, patterns: &mut Patterns) -> Option<Op> {
        let ExternalName::TestCase(name) = name else { return None };
        let spelling = str::from_utf8(name.raw()).ok()?;
        if !self.is_text || self.spellings.contains(spelling) {
            return None;
        }
        names::read(spelling, patterns)
    }

    /// The symbol that a function refers to by a name.
    fn symbol(&mut self, clif: &Function, name: &ExternalName) -> Built<Symbol> {
        let name = match name {
            ExternalName::TestCase(name) if self.is_text => names::unescape(&String::from_utf8_lossy(name.raw())),
            ExternalName::TestCase(name) => String::from_utf8_lossy(name.raw()).into_owned(),
            ExternalName::User(reference) => {
                let number = clif.params.user_named_funcs().get(*reference).ok_or("has a name that is not declared")?;
                return Ok(self.numbered_symbol(number));
            }
            ExternalName::LibCall(call) if self.spellings.contains(&call.to_string()) => call.to_string(),
            ExternalName::LibCall(call) => {
                c_name(*call).ok_or_else(|| format!("names `%{call}`, which is not supported"))?.into()
            }
            ExternalName::KnownSymbol(known) => return Err(format!("names `%{known}`, which is not supported")),
        };
        Ok(self.symbol_named(name))
    }

    fn numbered_symbol(&mut self, number: &UserExternalName) -> Symbol {
        match self.by_number.get(number) {
            Some(&symbol) => symbol,
            None => self.symbol_named(numbered_name(number)),
        }
    }
}

/// The function of the C library that does one of Cranelift's library calls.
fn c_name(call: LibCall) -> Option<&'static str> {
    Some(match call {
        LibCall::CeilF32 => "ceilf",
        LibCall::CeilF64 => "ceil",
        LibCall::FloorF32 => "floorf",
        LibCall::FloorF64 => "floor",
        LibCall::TruncF32 => "truncf",
        LibCall::TruncF64 => "trunc",
        LibCall::NearestF32 => "nearbyintf",
        LibCall::NearestF64 => "nearbyint",
        LibCall::FmaF32 => "fmaf",
        LibCall::FmaF64 => "fma",
        LibCall::Memcpy => "memcpy",
        LibCall::Memset => "memset",
        LibCall::Memmove => "memmove",
        LibCall::Memcmp => "memcmp",
        LibCall::Probestack | LibCall::ElfTlsGetAddr | LibCall::ElfTlsGetOffset | LibCall::X86Pshufb => return None,
    })
}
