//! Reads code back with an independent decoder: to print it, and to check that it suits its target.

use crate::ir::{Module, lane_from_bytes};
use crate::isa::{Code, Features, Referent, Syntax, Target};
use iced_x86::{
    CpuidFeature, Decoder, DecoderOptions, Formatter, GasFormatter, Instruction, IntelFormatter, OpKind,
    SymbolResolver, SymbolResult,
};
use std::collections::{BTreeMap, BTreeSet};

fn decode(code: &Code) -> impl Iterator<Item = Instruction> {
    Decoder::new(64, &code.bytes, DecoderOptions::NONE).into_iter()
}

/// The name of what each instruction refers to, by the instruction's offset.
struct Names(BTreeMap<u64, String>);

impl SymbolResolver for Names {
    fn symbol(
        &mut self,
        inst: &Instruction,
        _operand: u32,
        instruction_operand: Option<u32>,
        address: u64,
        _address_size: u32,
    ) -> Option<SymbolResult<'_>> {
        // The formatter also asks about immediates, which have no names.
        if !matches!(inst.op_kind(instruction_operand.unwrap_or(0)), OpKind::Memory | OpKind::NearBranch64) {
            return None;
        }
        self.0.get(&inst.ip()).map(|name| SymbolResult::with_str(address, name))
    }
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

fn is_jump(inst: &Instruction) -> bool {
    inst.is_jcc_short_or_near() || inst.is_jmp_short_or_near()
}

/// The name of each offset that a jump goes to.
fn labels(insts: &[Instruction]) -> BTreeMap<u64, String> {
    let targets: BTreeSet<u64> =
        insts.iter().filter(|inst| is_jump(inst)).map(Instruction::near_branch_target).collect();
    targets.into_iter().enumerate().map(|(number, offset)| (offset, format!(".L{number}"))).collect()
}

/// A function's instructions, one to a line, followed by its constants.
pub(super) fn listing(code: &Code, module: &Module, syntax: Syntax) -> String {
    let insts: Vec<Instruction> = decode(code).collect();
    let mut names = BTreeMap::new();
    // The size of each constant that is read, by its offset.
    let mut constants = BTreeMap::new();
    for relocation in &code.relocations {
        let place = u64::from(relocation.offset);
        let inst = &insts[insts.partition_point(|inst| inst.ip() <= place) - 1];
        let offset = i64::from(relocation.addend) + (inst.next_ip() - place) as i64;
        let name = match relocation.referent {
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
    let labels = labels(&insts);
    for jump in insts.iter().filter(|inst| is_jump(inst)) {
        names.insert(jump.ip(), labels[&jump.near_branch_target()].clone());
    }

    let mut formatter = formatter(syntax, Names(names));
    let mut text = String::new();
    for inst in &insts {
        if let Some(label) = labels.get(&inst.ip()) {
            text += &format!("{label}:\n");
        }
        text += "    ";
        formatter.format(inst, &mut text);
        text += "\n";
    }
    for (offset, size) in constants {
        let words = code.constants[offset..offset + size].chunks(4);
        let words: Vec<String> = words.map(|word| format!("{:#x}", lane_from_bytes(word))).collect();
        text += &format!(".LC{offset}: .long {}\n", words.join(", "));
    }
    text
}

/// The feature of ours that implies a feature of the decoder's, if any does.
fn implied_by(feature: CpuidFeature) -> Option<Features> {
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
        RDRAND => Features::RANDOM,
        AVX512F | AVX512CD | AVX512VL | AVX512BW | AVX512DQ => Features::AVX512,
        AVX512_VBMI | AVX512_VBMI2 | AVX512_BITALG | AVX512_VPOPCNTDQ | AVX512_VNNI => Features::VBMI,
        AVX_VNNI => Features::AVX_VNNI,
        AMX_TILE | AMX_INT8 | AMX_BF16 => Features::AMX,
        AMX_FP16 => Features::AMX_FP16,
        _ => return None,
    })
}

/// Fails if an instruction is invalid, or needs more than the target has.
pub(super) fn check_features(code: &Code, target: &Target) -> Result<(), String> {
    let features = target.features.with(target.isa().identifying_features);
    let allowed = |&feature: &CpuidFeature| implied_by(feature).is_some_and(|needed| features.has(needed));
    match decode(code).find(|inst| inst.is_invalid() || !inst.cpuid_features().iter().all(allowed)) {
        Some(inst) => Err(format!("{target} does not have `{inst}`")),
        None => Ok(()),
    }
}
