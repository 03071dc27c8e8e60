//! A module from Cranelift functions and data that a host has made in memory.
//!
//! Each function is listed as text in the source map, so that errors, remarks and failures can show their instruction.

use super::{Importer, Rules, numbered_name};
use crate::ir::verify::{self, Form};
use crate::ir::{Align, Conv, Data, DataPointer, Definition, Fault, Inst, Linkage, Module, SourceLoc};
use crate::source::SourceMap;
use cranelift_codegen::ir::entities::AnyEntity;
use cranelift_codegen::ir::{Function, UserExternalName, UserFuncName};
use cranelift_codegen::settings::{self, Flags};
use cranelift_codegen::write::write_block_header;
use cranelift_entity::SecondaryMap;
use std::fmt::Write;

/// The most that a 32-bit displacement spans.
const MOST_DATA_BYTES: u64 = 1 << 30;

/// A function or a variable, as the host has declared it.
#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub(crate) name: String,
    /// What functions may call it by, besides its name.
    pub(crate) number: Option<UserExternalName>,
    pub(crate) is_local: bool,
    pub(crate) body: Body,
}

#[derive(Clone, Debug)]
pub(crate) enum Body {
    Import,
    Function(Box<Function>),
    /// A variable, and the pointers in it: for each its offset, what it leads to, and an addend.
    Data(Data, Vec<(u64, UserExternalName, i64)>),
    /// It cannot be compiled, for this reason.
    Unsupported(&'static str),
}

impl Item {
    /// An export that has its function's own name.
    pub(crate) fn of_function(function: Function) -> Self {
        let name = match &function.name {
            UserFuncName::User(number) => numbered_name(number),
            UserFuncName::Testcase(name) => String::from_utf8_lossy(name.raw()).into_owned(),
        };
        Self { name, number: None, is_local: false, body: Body::Function(Box::new(function)) }
    }
}

fn placeless(message: String) -> Fault {
    Fault { loc: SourceLoc::default(), message }
}

pub(crate) fn import(items: &[Item], rules: Rules, sources: &mut SourceMap) -> Result<Module, Fault> {
    let mut importer = Importer { rules, ..Importer::default() };
    let mut symbols = Vec::new();
    for item in items {
        let symbol = declare(&mut importer, item).map_err(placeless)?;
        importer.by_number.extend(item.number.clone().map(|number| (number, symbol)));
        symbols.push(symbol);
    }
    let mut starts = SecondaryMap::new();
    for (item, &symbol) in items.iter().zip(&symbols) {
        match &item.body {
            Body::Function(function) => {
                check_with_cranelift(&item.name, function)?;
                let listing = Listing::new(&item.name, function, sources);
                importer.define_function(symbol, function, &|entity| listing.place(entity))?;
                starts[symbol] = listing.place(AnyEntity::Function);
            }
            Body::Data(data, pointers) => {
                let mut data = data.clone();
                for (at, target, addend) in pointers {
                    data.pointers.push(DataPointer {
                        at: *at,
                        symbol: importer.numbered_symbol(target),
                        addend: *addend,
                    });
                }
                check_data(&data).map_err(|problem| placeless(format!("`{}` {problem}", item.name)))?;
                importer.module.define(symbol, Definition::Data(data));
            }
            Body::Import | Body::Unsupported(_) => {}
        }
    }
    for (symbol, func) in importer.module.functions() {
        let placed = |fault: Fault| if fault.loc.is_default() { Fault { loc: starts[symbol], ..fault } } else { fault };
        verify::check(func, &importer.module, Form::Wide).map_err(placed)?;
    }
    Ok(importer.module)
}

fn declare(importer: &mut Importer, item: &Item) -> Result<crate::ir::Symbol, String> {
    if item.name.is_empty() || item.name.contains('\0') {
        return Err(format!("{:?} cannot be a name, as it is empty or holds a NUL character", item.name));
    }
    match &item.body {
        Body::Unsupported(problem) => Err(format!("`{}` {problem}", item.name)),
        Body::Function(function) => {
            let linkage = match importer.convention(&function.signature) {
                _ if item.is_local => Linkage::Local,
                Conv::C => Linkage::Export,
                _ => Linkage::Global,
            };
            importer.declare_function(&item.name, linkage)
        }
        Body::Data(..) | Body::Import => {
            let symbol = importer.symbol_named(item.name.clone());
            if item.is_local && !matches!(item.body, Body::Import) {
                importer.module.symbols[symbol].linkage = Linkage::Local;
            }
            Ok(symbol)
        }
    }
}

fn check_data(data: &Data) -> Result<(), String> {
    if data.size > MOST_DATA_BYTES {
        return Err(format!("is past the limit of {MOST_DATA_BYTES} bytes"));
    }
    if data.pointers.iter().any(|pointer| pointer.at + 8 > data.size) {
        return Err("has a pointer that lies outside it".into());
    }
    Ok(())
}

/// The alignment that a host has asked for, if we can give it.
pub(crate) fn alignment(bytes: u64) -> Option<Align> {
    Some(Align::of(bytes as i64)).filter(|align| u64::from(align.bytes()) == bytes)
}

/// Nothing else may look at a function until this has shown that all its references lead somewhere.
fn check_with_cranelift(name: &str, function: &Function) -> Result<(), Fault> {
    let Err(errors) = cranelift_codegen::verify_function(function, &Flags::new(settings::builder())) else {
        return Ok(());
    };
    let first = errors.0.first().map_or(String::new(), ToString::to_string);
    Err(placeless(format!("Cranelift's verifier refuses `{name}`: {first}")))
}

/// Where a function's instructions are in the source map.
struct Listing {
    start: u32,
    offsets: SecondaryMap<Inst, u32>,
}

impl Listing {
    fn new(name: &str, function: &Function, sources: &mut SourceMap) -> Self {
        let mut text = format!("function {}{} {{\n", name.escape_debug(), function.signature);
        let (mut offsets, mut srclocs, mut line) = (SecondaryMap::new(), Vec::new(), 1);
        for block in function.layout.blocks() {
            write_block_header(&mut text, function, block, 4).expect("writing to a string succeeds");
            line += 1;
            for inst in function.layout.block_insts(block) {
                line += 1;
                text += "    ";
                offsets[inst] = text.len() as u32;
                write!(text, "{}", function.dfg.display_inst(inst)).expect("writing to a string succeeds");
                let srcloc = function.srcloc(inst);
                if !srcloc.is_default() {
                    write!(text, "  ; {srcloc}").expect("writing to a string succeeds");
                    srclocs.push((line, srcloc.bits()));
                }
                text.push('\n');
            }
        }
        text += "}\n";
        Self { start: sources.add_listing(format!("<{name}>"), text, srclocs), offsets }
    }

    fn place(&self, entity: AnyEntity) -> SourceLoc {
        SourceLoc::new(self.start + if let AnyEntity::Inst(inst) = entity { self.offsets[inst] } else { 0 })
    }
}
