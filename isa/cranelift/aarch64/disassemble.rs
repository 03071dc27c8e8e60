//! Reads code back with an independent decoder, to print it.
//!
//! Cranelift keeps constants and jump tables among the instructions. They are told apart by what refers to them.

use crate::ir::Module;
use crate::isa::{AddressPart, Code, Referent, Relocation};
use std::collections::{BTreeMap, BTreeSet};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction, Opcode, Operand, SIMDSizeCode};

const WORD_BYTES: usize = 4;
/// A jump table follows the `br` that uses it, which is this far after the `adr` that gives its address.
const JUMP_TABLE_DISTANCE: usize = 16;

/// A function's words: its instructions, and `None` for data.
struct Decoded {
    words: Vec<Option<Instruction>>,
    /// The offsets that some instruction refers to.
    targets: BTreeSet<usize>,
}

/// The distance from an instruction to what it jumps to or loads.
fn distance_of(inst: &Instruction) -> Option<isize> {
    inst.operands.iter().find_map(|operand| match *operand {
        Operand::PCOffset(distance) => Some(distance as isize),
        _ => None,
    })
}

fn decode(code: &Code, relocations: &BTreeMap<usize, &Relocation>) -> Decoded {
    let mut decoded = Decoded { words: Vec::new(), targets: BTreeSet::new() };
    let mut data = BTreeSet::new();
    for offset in (0..code.bytes.len()).step_by(WORD_BYTES) {
        let inst = InstDecoder::default().decode(&mut U8Reader::new(&code.bytes[offset..])).ok();
        let inst = inst.filter(|_| !data.contains(&offset));
        if let Some(inst) = &inst
            && let Some(distance) = distance_of(inst).filter(|_| !relocations.contains_key(&offset))
        {
            let target = offset.wrapping_add_signed(distance);
            decoded.targets.insert(target);
            let data_bytes = match (inst.opcode, inst.operands[0]) {
                (Opcode::LDR, Operand::SIMDRegister(SIMDSizeCode::Q, _)) => 16,
                (Opcode::LDR, _) => 8,
                (Opcode::ADR, _) if target == offset + JUMP_TABLE_DISTANCE => {
                    read_jump_table(&code.bytes, target, &mut decoded.targets)
                }
                _ => 0,
            };
            data.extend((target..target + data_bytes).step_by(WORD_BYTES));
        }
        decoded.words.push(inst);
    }
    decoded
}

/// Adds the targets of a table, and gives its size. Its entries are short distances, and no instruction looks like one.
fn read_jump_table(bytes: &[u8], start: usize, targets: &mut BTreeSet<usize>) -> usize {
    let mut size = 0;
    for &entry in bytes[start..].as_chunks().0 {
        let target = start.wrapping_add_signed(i32::from_le_bytes(entry) as isize);
        if target >= bytes.len() || targets.contains(&(start + size)) && size > 0 {
            break;
        }
        targets.insert(target);
        size += WORD_BYTES;
    }
    size
}

/// The last operand of an instruction that has a relocation, as an assembler would take it.
fn symbolic_operand(relocation: &Relocation, module: &Module) -> String {
    let name = relocation.referent.symbol().map_or("", |symbol| &module.symbols[symbol].name);
    match (relocation.part, relocation.referent) {
        (AddressPart::Page, Referent::GotEntry(_)) => format!(":got:{name}"),
        (AddressPart::OffsetInPage, Referent::GotEntry(_)) => format!(":got_lo12:{name}"),
        (AddressPart::OffsetInPage, _) => format!(":lo12:{name}"),
        _ => name.into(),
    }
}

/// An instruction's text with another last operand.
fn with_last_operand(text: &str, operand: &str) -> String {
    match text.strip_suffix(']') {
        // The decoder leaves out an offset of zero.
        Some(address) => format!("{address}, {operand}]"),
        None => format!("{} {operand}", text.rsplit_once(' ').map_or(text, |(rest, _)| rest)),
    }
}

/// A function's instructions and constants, one to a line.
pub(super) fn listing(code: &Code, module: &Module) -> String {
    let relocations = code.relocations.iter().map(|relocation| (relocation.offset as usize, relocation)).collect();
    let Decoded { words, targets } = decode(code, &relocations);
    let labels: BTreeMap<usize, String> =
        targets.into_iter().enumerate().map(|(number, offset)| (offset, format!(".L{number}"))).collect();
    let mut text = String::new();
    for (index, (inst, &bytes)) in words.iter().zip(code.bytes.as_chunks().0).enumerate() {
        let offset = index * WORD_BYTES;
        if let Some(label) = labels.get(&offset) {
            text += &format!("{label}:\n");
        }
        let line = match (inst, relocations.get(&offset)) {
            (None, _) => format!(".word {:#x}", u32::from_le_bytes(bytes)),
            (Some(inst), Some(relocation)) => {
                with_last_operand(&inst.to_string(), &symbolic_operand(relocation, module))
            }
            (Some(inst), None) => match distance_of(inst) {
                Some(distance) => with_last_operand(&inst.to_string(), &labels[&offset.wrapping_add_signed(distance)]),
                None => inst.to_string(),
            },
        };
        text += &format!("    {line}\n");
    }
    text
}
