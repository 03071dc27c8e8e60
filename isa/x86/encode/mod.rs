//! Turns one instruction on physical registers into bytes, by its row of the table.

mod row;
mod table;
#[cfg(test)]
mod tests;

pub(super) use row::{Access, Form};
pub(super) use table::Opcode;

use super::inst::{Anchor, Condition, GENERAL, Inst, NONE, Reg, Role, VECTOR};
use row::{Immediate, Row};

/// The numbers in an instruction's register fields.
struct Fields {
    reg: u8,
    vvvv: u8,
    /// The register in `rm`, or the base.
    rm: u8,
    index: u8,
}

fn number(reg: Reg) -> u8 {
    if reg == NONE { 0 } else { reg.vreg() as u8 }
}

fn fields(inst: &Inst, row: &Row) -> Fields {
    let [dst, a, b, c] = [Role::Dst, Role::A, Role::B, Role::C].map(|role| number(inst[role]));
    let (reg, vvvv, rm) = match row.form {
        Form::Unary => (dst, 0, b),
        Form::Binary | Form::Merge => (dst, a, b),
        Form::Out => (a, c, dst),
        Form::Compare => (a, 0, b),
        Form::Digit => (row.digit, dst, if inst.has(Role::B) { b } else { dst }),
        Form::Indexed => (if inst.has(Role::Dst) { dst } else { a }, c, 0),
        Form::Bare | Form::Pseudo => (row.digit, 0, 0),
    };
    let rm = if inst.memory.is_some() { number(inst[Role::Base]) } else { rm };
    Fields { reg, vvvv, rm, index: number(inst[Role::Index]) }
}

/// Appends an instruction. Its address has no anchor in the frame; with any other anchor, it is
/// relative to the instruction's end, and the offset of its displacement is returned.
pub(super) fn encode(out: &mut Vec<u8>, inst: &Inst, avx: bool) -> Option<usize> {
    let row = inst.opcode.row();
    let fields = fields(inst, row);
    let mut unit = 1;
    if row.is_legacy(avx) {
        legacy_prefixes(out, inst, row, &fields);
    } else if row.vex && !needs_evex(inst, row, &fields) {
        vex_prefix(out, inst, row, &fields);
    } else {
        evex_prefix(out, inst, row, &fields);
        unit = inst.access_bytes().unwrap_or(1).into();
    }

    // An opcode with a long immediate has a twin that sign-extends a byte.
    let short = matches!(row.opcode, 0x81 | 0x69) && inst.size > 1 && i8::try_from(inst.imm).is_ok();
    out.push(match row.immediate {
        Immediate::Condition => row.opcode + inst.imm as u8,
        Immediate::UpToFour if short => row.opcode | 2,
        _ if inst.is_fused() => row.opcode + inst.imm as u8,
        _ if row.is_general() && inst.size == 1 => row.opcode & !1,
        _ => row.opcode,
    });
    let relative = match row.form {
        Form::Bare if row.digit == 0 => None,
        _ => operand_bytes(out, inst, &fields, unit),
    };
    match row.immediate {
        Immediate::Byte => out.push(inst.imm as u8),
        Immediate::UpToFour if short => out.push(inst.imm as u8),
        Immediate::UpToFour => out.extend_from_slice(&inst.imm.to_le_bytes()[..inst.size.min(4).into()]),
        _ if row.form == Form::Binary && inst.has(Role::C) && row.vex => out.push(number(inst[Role::C]) << 4),
        _ => {}
    }
    relative
}

fn needs_evex(inst: &Inst, row: &Row, fields: &Fields) -> bool {
    let high_register = (fields.reg | fields.vvvv | fields.rm | fields.index) >= 16;
    let shifts_memory = row.form == Form::Digit && inst.memory.is_some();
    high_register || shifts_memory || inst.size == 64 || inst.broadcast || inst.has(Role::K)
}

fn is_wide(inst: &Inst, row: &Row) -> bool {
    row.w || row.is_general() && inst.size == 8
}

/// The R, X and B bits, from high to low.
fn extensions(fields: &Fields) -> u8 {
    (fields.reg >> 3 & 1) << 2 | (fields.index >> 3 & 1) << 1 | fields.rm >> 3 & 1
}

fn legacy_prefixes(out: &mut Vec<u8>, inst: &Inst, row: &Row, fields: &Fields) {
    if row.lock {
        out.push(0xf0);
    }
    if row.is_general() && inst.size == 2 {
        out.push(0x66);
    }
    if row.prefix != 0 {
        out.push([0x66, 0xf3, 0xf2][usize::from(row.prefix) - 1]);
    }
    // Without a REX prefix, byte registers 4 to 7 would be `ah` to `bh`.
    let byte_reg = row.is_general() && inst.size == 1 && row.form != Form::Digit && fields.reg >= 4;
    let byte_rm = row.is_general() && inst.access_bytes() == Some(1) && inst.memory.is_none() && fields.rm >= 4;
    let rex = u8::from(is_wide(inst, row)) << 3 | extensions(fields);
    if rex != 0 || byte_reg || byte_rm {
        out.push(0x40 | rex);
    }
    out.extend_from_slice([&[][..], &[0x0f], &[0x0f, 0x38], &[0x0f, 0x3a]][usize::from(row.map)]);
}

fn vex_prefix(out: &mut Vec<u8>, inst: &Inst, row: &Row, fields: &Fields) {
    let tail = (!fields.vvvv & 15) << 3 | u8::from(inst.size == 32 || row.long) << 2 | row.prefix;
    let (rxb, w) = (extensions(fields), is_wide(inst, row));
    if rxb & 3 == 0 && !w && row.map == 1 {
        out.extend_from_slice(&[0xc5, !rxb << 5 & 0x80 | tail]);
    } else {
        out.extend_from_slice(&[0xc4, !rxb << 5 | row.map, u8::from(w) << 7 | tail]);
    }
}

fn evex_prefix(out: &mut Vec<u8>, inst: &Inst, row: &Row, fields: &Fields) {
    use Opcode::{Pblendmb, Pblendmd, Pblendmq, Pblendmw};
    debug_assert!(row.evex, "{inst:?} has no EVEX encoding");
    let rxb = extensions(fields) | if inst.memory.is_none() { fields.rm >> 4 << 1 } else { 0 };
    let high_vvvv = if row.form == Form::Indexed { fields.index >> 4 } else { fields.vvvv >> 4 };
    // A masked instruction with no lanes to keep clears them. A blend takes them from `A`.
    let keeps = inst.has(Role::Old) || matches!(inst.opcode, Pblendmb | Pblendmw | Pblendmd | Pblendmq);
    let to_vector = inst.has(Role::Dst) && inst[Role::Dst].class() == VECTOR && row.form != Form::Indexed;
    let zeroing = inst.has(Role::K) && to_vector && !keeps;
    out.extend_from_slice(&[
        0x62,
        !rxb << 5 | (!fields.reg & 16) | row.map,
        u8::from(row.evex_w) << 7 | (!fields.vvvv & 15) << 3 | 4 | row.prefix,
        u8::from(zeroing) << 7
            | (inst.size / 32) << 5
            | u8::from(inst.broadcast) << 4
            | (high_vvvv ^ 1) << 3
            | number(inst[Role::K]),
    ]);
}

/// Appends ModRM, SIB and the displacement, which EVEX counts in `unit`s when it is one byte.
fn operand_bytes(out: &mut Vec<u8>, inst: &Inst, fields: &Fields, unit: i32) -> Option<usize> {
    const NO_INDEX: u8 = 4;
    const NO_BASE: u8 = 5;
    let (reg, base) = ((fields.reg & 7) << 3, fields.rm & 7);
    let Some(memory) = inst.memory else {
        out.push(0xc0 | reg | base);
        return None;
    };
    let displacement = memory.displacement;
    if memory.anchor != Anchor::Absolute {
        out.extend_from_slice(&[reg | NO_BASE, 0, 0, 0, 0]);
        return Some(out.len() - 4);
    }
    debug_assert!(!inst.has(Role::Index) || inst[Role::Index] != Reg::new(4, GENERAL), "rsp is no index");
    let index = if inst.has(Role::Index) { memory.shift << 6 | (fields.index & 7) << 3 } else { NO_INDEX << 3 };
    if !inst.has(Role::Base) {
        out.extend_from_slice(&[reg | 4, index | NO_BASE]);
        out.extend_from_slice(&displacement.to_le_bytes());
        return None;
    }
    let short = i8::try_from(displacement / unit).ok().filter(|_| displacement % unit == 0);
    let mode = match short {
        Some(0) if base != NO_BASE => 0x00,
        Some(_) => 0x40,
        None => 0x80,
    };
    if inst.has(Role::Index) || base == 4 {
        out.extend_from_slice(&[mode | reg | 4, index | base]);
    } else {
        out.push(mode | reg | base);
    }
    match short {
        Some(short) if mode == 0x40 => out.push(short as u8),
        Some(_) => {}
        None => out.extend_from_slice(&displacement.to_le_bytes()),
    }
    None
}

/// Appends `mov reg, value` in its shortest form. It leaves the flags alone.
pub(super) fn move_immediate(out: &mut Vec<u8>, reg: Reg, value: u64) {
    let (high, low) = (number(reg) >> 3, number(reg) & 7);
    if let Ok(value) = u32::try_from(value) {
        out.extend((high != 0).then_some(0x41));
        out.push(0xb8 + low);
        out.extend_from_slice(&value.to_le_bytes());
    } else if let Ok(value) = i32::try_from(value as i64) {
        encode(out, &Inst::new(Opcode::Mov_imm, 8).dst(reg).imm(value), false);
    } else {
        out.extend_from_slice(&[0x48 | high, 0xb8 + low]);
        out.extend_from_slice(&value.to_le_bytes());
    }
}

/// The opcodes of a call and of a jump whose distance takes four bytes.
pub(super) const CALL: u8 = 0xe8;
pub(super) const JUMP: u8 = 0xe9;

/// Whether a jump's distance takes one byte or four.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Short,
    Long,
}

/// Appends a jump over `distance` bytes, counted from its own end.
pub(super) fn jump(out: &mut Vec<u8>, condition: Option<Condition>, distance: i32, reach: Reach) {
    match (condition, reach) {
        (None, Reach::Short) => out.push(0xeb),
        (None, Reach::Long) => out.push(JUMP),
        (Some(condition), Reach::Short) => out.push(0x70 + condition.0),
        (Some(condition), Reach::Long) => out.extend_from_slice(&[0x0f, 0x80 + condition.0]),
    }
    out.extend_from_slice(&distance.to_le_bytes()[..if reach == Reach::Long { 4 } else { 1 }]);
}

pub(super) fn push(out: &mut Vec<u8>, reg: u8) {
    out.extend((reg >= 8).then_some(0x41));
    out.push(0x50 + (reg & 7));
}

pub(super) fn pop(out: &mut Vec<u8>, reg: u8) {
    out.extend((reg >= 8).then_some(0x41));
    out.push(0x58 + (reg & 7));
}

/// Appends instructions that do nothing and fill this many bytes.
pub(super) fn nops(out: &mut Vec<u8>, mut bytes: usize) {
    const NOPS: [&[u8]; 10] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0f, 0x1f, 0],
        &[0x0f, 0x1f, 0x40, 0],
        &[0x0f, 0x1f, 0x44, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
        &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
        &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        &[0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    ];
    while bytes > 0 {
        let nop = NOPS[bytes.min(NOPS.len()) - 1];
        out.extend_from_slice(nop);
        bytes -= nop.len();
    }
}
