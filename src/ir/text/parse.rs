//! Reads a module: Cranelift's reader parses it, and [`import`](crate::ir::import) builds each function again.

use super::attributes;
use crate::ir::import::{Importer, Rules, UNSTATED, numbered_name};
use crate::ir::verify::{self, Form};
use crate::ir::{Fault, Module, SourceLoc};
use cranelift_codegen::ir::UserFuncName;
use cranelift_codegen::ir::entities::AnyEntity;
use cranelift_reader::{Details, ParseOptions, parse_test};

/// The reader allocates for every number below the highest that it meets in a function.
const MOST_ENTITIES: u64 = 1 << 22;

/// Reads and verifies a module whose text starts at the position `base`.
pub(crate) fn parse(text: &str, base: u32, rules: Rules) -> Result<Module, Fault> {
    let mut start = base;
    let mut places = Vec::new();
    for line in text.split_inclusive('\n') {
        places.push(SourceLoc::new(start + (line.len() - line.trim_start().len()) as u32));
        start += line.len() as u32;
    }
    let place = |line: usize| places.get(line.saturating_sub(1)).or(places.last()).copied().unwrap_or_default();
    let fault = |line: usize, message: String| Fault { loc: place(line), message };
    if let Some(index) = line_past_limit(text) {
        return Err(fault(index + 1, format!("the numbers of entities add up past the limit of {MOST_ENTITIES}")));
    }
    let options = ParseOptions { default_calling_convention: UNSTATED, ..ParseOptions::default() };
    let file = parse_test(text, options).map_err(|error| fault(error.location.line_number, error.message))?;

    let mut importer = Importer::for_text(rules);
    let mut symbols = Vec::new();
    for (clif, details) in &file.functions {
        let spelling = match &clif.name {
            UserFuncName::Testcase(_) => clif.name.to_string().split_off(1),
            UserFuncName::User(number) => numbered_name(number),
        };
        let linkage = attributes::default_linkage(importer.convention(&clif.signature));
        let declared = importer.declare_function(&spelling, linkage);
        symbols.push(declared.map_err(|message| fault(details.location.line_number, message))?);
    }
    for (&symbol, (clif, details)) in symbols.iter().zip(&file.functions) {
        importer.define_function(symbol, clif, &|entity| place(line_of(details, entity)))?;
    }
    for (index, line) in text.lines().enumerate() {
        attributes::read(line, &mut importer).map_err(|message| fault(index + 1, message))?;
    }
    let module = importer.module;
    for ((_, func), (_, details)) in module.functions().zip(&file.functions) {
        let placed = |found: Fault| {
            if found.loc.is_default() { fault(details.location.line_number, found.message) } else { found }
        };
        verify::check(func, &module, Form::Wide).map_err(placed)?;
    }
    Ok(module)
}

fn line_of(details: &Details, entity: AnyEntity) -> usize {
    details.map.location(entity).unwrap_or(details.location).line_number
}

fn line_past_limit(text: &str) -> Option<usize> {
    let (mut total, mut highest) = (0u64, 0);
    text.lines().position(|line| {
        for word in line.split(';').next().unwrap_or("").split(|c: char| !c.is_alphanumeric() && c != '_') {
            let number = word.trim_start_matches(char::is_alphabetic);
            match &word[..word.len() - number.len()] {
                "function" => (total, highest) = (total + highest, 0),
                "v" | "block" | "ss" | "dss" | "dt" | "gv" | "sig" | "fn" | "region" | "userextname" => {
                    highest = highest.max(number.parse::<u32>().map_or(0, u64::from));
                }
                _ => {}
            }
        }
        total + highest > MOST_ENTITIES
    })
}
