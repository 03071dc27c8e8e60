//! Reads code back with an independent decoder: to print it, and to check that it suits its target.

use super::features::Features;
use crate::ir::{Module, lane_from_bytes};
use crate::isa::{Code, Referent, Target};
use iced_x86::{
    CpuidFeature, Decoder, DecoderOptions, Formatter, GasFormatter, Instruction, IntelFormatter, SymbolResolver,
    SymbolResult,
};
use std::collections::BTreeMap;
use std::fmt::Write;

fn decode(code: &Code) -> impl Iterator<Item = Instruction> {
    Decoder::new(64, &code.bytes, DecoderOptions::NONE).into_iter()
}

/// What each instruction refers to, by its offset.
struct Names(BTreeMap<u64, String>);

impl SymbolResolver for Names {
    fn symbol(
        &mut self,
        inst: &Instruction,
        _: u32,
        operand: Option<u32>,
        address: u64,
        _: u32,
    ) -> Option<SymbolResult<'_>> {
        use iced_x86::OpKind::{Memory, NearBranch64};
        let name =
            self.0.get(&inst.ip()).filter(|_| matches!(inst.op_kind(operand.unwrap_or(0)), Memory | NearBranch64))?;
        Some(SymbolResult::with_str(address, name))
    }
}

/// How instructions are written.
#[derive(Clone, Copy)]
pub(crate) enum Syntax {
    Intel,
    Att,
}

fn formatter(syntax: Syntax, names: Names) -> Box<dyn Formatter> {
    let names: Option<Box<dyn SymbolResolver>> = Some(Box::new(names));
    let mut formatter: Box<dyn Formatter> = match syntax {
        Syntax::Intel => Box::new(IntelFormatter::with_options(names, None)),
        Syntax::Att => Box::new(GasFormatter::with_options(names, None)),
    };
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_space_after_operand_separator(true);
    options.set_show_branch_size(false);
    options.set_rip_relative_addresses(true);
    formatter
}

/// A function's instructions, one a line, followed by its constants.
pub(crate) fn disassemble(code: &Code, module: &Module, syntax: Syntax) -> String {
    let insts: Vec<Instruction> = decode(code).collect();
    let mut names = BTreeMap::new();
    let mut constants = BTreeMap::new();
    for relocation in &code.relocations {
        let inst = &insts[insts.partition_point(|inst| inst.ip() <= relocation.at.into()) - 1];
        let offset = i64::from(relocation.addend) + (inst.next_ip() - u64::from(relocation.at)) as i64;
        let name = match relocation.to {
            Referent::Constants => {
                constants.insert(offset as usize, inst.memory_size().size());
                format!(".LC{offset}")
            }
            Referent::Address(symbol) if offset != 0 => format!("{}{offset:+}", module.symbols[symbol].name),
            Referent::Address(symbol) | Referent::Callee(symbol) => module.symbols[symbol].name.clone(),
            Referent::GotEntry(symbol) => format!("{}@GOTPCREL", module.symbols[symbol].name),
        };
        names.insert(inst.ip(), name);
    }
    let jumps = || insts.iter().filter(|inst| inst.is_jcc_short_or_near() || inst.is_jmp_short_or_near());
    let mut labels: Vec<u64> = jumps().map(Instruction::near_branch_target).collect();
    labels.sort_unstable();
    labels.dedup();
    let label = |offset: u64| Some(format!(".L{}", labels.binary_search(&offset).ok()?));
    names.extend(jumps().filter_map(|jump| Some((jump.ip(), label(jump.near_branch_target())?))));

    let mut formatter = formatter(syntax, Names(names));
    let mut text = String::new();
    for inst in &insts {
        text.extend(label(inst.ip()).map(|label| label + ":\n"));
        text.push_str("    ");
        formatter.format(inst, &mut text);
        text.push('\n');
    }
    for (offset, size) in constants {
        let word = |bytes| format!("{:#x}", lane_from_bytes(bytes));
        let words: Vec<String> = code.constants[offset..offset + size].chunks(4).map(word).collect();
        let _ = writeln!(text, ".LC{offset}: .long {}", words.join(", "));
    }
    text
}

/// Which of our features promises a feature of the decoder's, if any does.
fn promised_by(feature: CpuidFeature) -> Option<Features> {
    use CpuidFeature::*;
    Some(match feature {
        INTEL8086 | INTEL186 | INTEL286 | INTEL386 | INTEL486 | X64 | CMOV | MULTIBYTENOP | TSC | SSE | SSE2 => {
            Features::NONE
        }
        SSE3 | SSSE3 | SSE4_1 => Features::SSE41,
        SSE4_2 | POPCNT => Features::SSE42,
        AVX => Features::AVX,
        AVX2 | F16C | BMI1 | BMI2 | LZCNT => Features::AVX2,
        FMA => Features::FMA,
        RDRAND => Features::RDRAND,
        AVX512F | AVX512CD | AVX512VL | AVX512BW | AVX512DQ => Features::AVX512,
        AVX512_VBMI | AVX512_VBMI2 | AVX512_BITALG | AVX512_VPOPCNTDQ => Features::VBMI,
        _ => return None,
    })
}

/// Fails if an instruction is invalid, or needs more than the target has.
pub(crate) fn check_features(code: &Code, target: &Target) -> Result<(), String> {
    let allowed = |&feature: &CpuidFeature| promised_by(feature).is_some_and(|needed| target.features.has(needed));
    match decode(code).find(|inst| inst.is_invalid() || !inst.cpuid_features().iter().all(allowed)) {
        Some(inst) => Err(format!("{target} does not have `{inst}`")),
        None => Ok(()),
    }
}
