//! Turns one instruction on physical registers into bytes, by its row of the table of opcodes.
//!
//! ```text
//! prefixes: legacy, VEX or EVEX | opcode | ModRM | SIB | displacement | immediate
//! ```
//!
//! The names of the fields are those of Intel's manual, volume 2, chapter 2.

#[cfg(test)]
mod tests;

use super::inst::{Address, Anchor, Condition, Detail, Fused, Inst, Role};
use super::opcodes::{Form, Immediate, Opcode, Row};
use super::registers::{NONE, RSP, Reg, VECTOR, physical};

const REX: u8 = 0x40;
const REX_W: u8 = 0x08;
const REX_B: u8 = 0x01;

/// The numbers in an instruction's register fields. Each has up to five bits, of which the high ones go in a prefix.
struct Fields {
    reg: u8,
    vvvv: u8,
    /// The register in ModRM's `rm`, or the base of the address.
    rm: u8,
    index: u8,
}

fn number(reg: Reg) -> u8 {
    if reg == NONE { 0 } else { reg.vreg() as u8 }
}

/// One bit of a register's number, as 0 or 1.
fn bit(number: u8, position: u8) -> u8 {
    number >> position & 1
}

impl Fields {
    fn of(inst: &Inst, row: &Row) -> Self {
        let (dst, a) = (number(inst[Role::Dst]), number(inst[Role::A]));
        let (b, c) = (number(inst[Role::B]), number(inst[Role::C]));
        let (reg, vvvv, rm) = match row.form {
            Form::Unary => (dst, 0, b),
            Form::Binary | Form::Merge => (dst, a, b),
            Form::Out => (a, c, dst),
            Form::Compare => (a, 0, b),
            Form::Digit => (row.digit, dst, if inst.has(Role::B) { b } else { dst }),
            Form::Indexed => (if inst.has(Role::Dst) { dst } else { a }, c, 0),
            Form::Tile => {
                let [reg, rm, vvvv, _] = inst.immediate().to_le_bytes();
                (reg, vvvv, rm)
            }
            Form::Bare | Form::Pseudo => (row.digit, 0, 0),
        };
        let rm = if inst.memory.is_some() { number(inst[Role::Base]) } else { rm };
        Self { reg, vvvv, rm, index: number(inst[Role::Index]) }
    }

    /// The bits R, X and B, from high to low, which are the fourth bits of `reg`, `index` and `rm`.
    fn rxb(&self) -> u8 {
        bit(self.reg, 3) << 2 | bit(self.index, 3) << 1 | bit(self.rm, 3)
    }
}

/// Appends an instruction. If its address has an anchor, the displacement is left as four zero bytes that count from
/// the instruction's end, and their offset is returned.
pub(super) fn instruction(out: &mut Vec<u8>, inst: &Inst, has_avx: bool) -> Option<usize> {
    let row = inst.opcode.row();
    let fields = Fields::of(inst, row);
    let mut displacement_unit = 1;
    if row.is_legacy(has_avx) {
        legacy_prefixes(out, inst, row, &fields);
    } else if row.vex && !needs_evex(inst, row, &fields) {
        vex_prefix(out, inst, row, &fields);
    } else {
        evex_prefix(out, inst, row, &fields);
        // EVEX multiplies a one-byte displacement by the size of the access.
        displacement_unit = inst.access_bytes().unwrap_or(1).into();
    }
    if row.register_in_opcode {
        out.push(row.opcode + (fields.rm & 7));
        return None;
    }
    out.push(opcode_byte(inst, row));
    let has_modrm = row.form != Form::Bare || row.digit != 0;
    let displacement_offset = if has_modrm { operand_bytes(out, inst, &fields, displacement_unit) } else { None };
    immediate_bytes(out, inst, row);
    displacement_offset
}

/// Whether it can use the twin of its opcode that takes one byte, and extends its sign, in place of four.
fn has_short_immediate(inst: &Inst, row: &Row) -> bool {
    const ARITHMETIC: u8 = 0x81;
    const IMUL: u8 = 0x69;
    let has_twin = row.immediate == Immediate::UpToFour && matches!(row.opcode, ARITHMETIC | IMUL);
    has_twin && inst.size > 1 && i8::try_from(inst.immediate()).is_ok()
}

fn opcode_byte(inst: &Inst, row: &Row) -> u8 {
    const SIGN_EXTENDS: u8 = 2;
    const WIDER_THAN_A_BYTE: u8 = 1;
    match inst.detail {
        Detail::Condition(condition) => row.opcode + condition.0,
        Detail::Fused(fused) => row.opcode + fused_offset(fused),
        _ if has_short_immediate(inst, row) => row.opcode | SIGN_EXTENDS,
        _ if row.is_general() && inst.size == 1 => row.opcode & !WIDER_THAN_A_BYTE,
        _ => row.opcode,
    }
}

/// How far a variant's opcode is from that of `vfmadd132`.
fn fused_offset(fused: Fused) -> u8 {
    let order = match fused.addend {
        Role::A => 0x00, // 132
        Role::B => 0x10, // 213
        _ => 0x20,       // 231
    };
    order + 2 * u8::from(fused.negates_addend) + 4 * u8::from(fused.negates_product)
}

fn immediate_bytes(out: &mut Vec<u8>, inst: &Inst, row: &Row) {
    let immediate = inst.immediate();
    match row.immediate {
        Immediate::Byte => out.push(immediate as u8),
        Immediate::UpToFour if has_short_immediate(inst, row) => out.push(immediate as u8),
        Immediate::UpToFour => out.extend_from_slice(&immediate.to_le_bytes()[..inst.size.min(4).into()]),
        // AVX's blends name their fourth register where an immediate would be.
        _ if row.form == Form::Binary && inst.has(Role::C) && row.vex => out.push(number(inst[Role::C]) << 4),
        _ => {}
    }
}

fn needs_evex(inst: &Inst, row: &Row, fields: &Fields) -> bool {
    let has_high_register = (fields.reg | fields.vvvv | fields.rm | fields.index) >= 16;
    let shifts_memory = row.form == Form::Digit && inst.memory.is_some();
    has_high_register || shifts_memory || inst.size == 64 || inst.broadcast || inst.has(Role::K)
}

fn sets_w(inst: &Inst, row: &Row) -> bool {
    row.w || (row.is_general() && inst.size == 8)
}

fn legacy_prefixes(out: &mut Vec<u8>, inst: &Inst, row: &Row, fields: &Fields) {
    const LOCK: u8 = 0xf0;
    const OPERAND_SIZE: u8 = 0x66;
    /// By [`Row::prefix`].
    const PREFIXES: [&[u8]; 4] = [&[], &[0x66], &[0xf3], &[0xf2]];
    /// By [`Row::map`].
    const ESCAPES: [&[u8]; 4] = [&[], &[0x0f], &[0x0f, 0x38], &[0x0f, 0x3a]];

    if row.lock {
        out.push(LOCK);
    }
    if row.is_general() && inst.size == 2 {
        out.push(OPERAND_SIZE);
    }
    out.extend_from_slice(PREFIXES[usize::from(row.prefix)]);
    // Without a REX prefix, byte registers 4 to 7 would be `ah` to `bh`.
    let reg_needs_rex = row.is_general() && inst.size == 1 && row.form != Form::Digit && fields.reg >= 4;
    let rm_needs_rex = row.is_general() && inst.access_bytes() == Some(1) && inst.memory.is_none() && fields.rm >= 4;
    let rex_bits = fields.rxb() | if sets_w(inst, row) { REX_W } else { 0 };
    if rex_bits != 0 || reg_needs_rex || rm_needs_rex {
        out.push(REX | rex_bits);
    }
    out.extend_from_slice(ESCAPES[usize::from(row.map)]);
}

/// VEX and EVEX hold the bits of register numbers inverted.
fn vex_prefix(out: &mut Vec<u8>, inst: &Inst, row: &Row, fields: &Fields) {
    let is_256_bits = inst.size == 32 || row.long;
    let vvvv_l_pp = (!fields.vvvv & 15) << 3 | u8::from(is_256_bits) << 2 | row.prefix;
    let inverted_rxb = !fields.rxb() << 5;
    let w = sets_w(inst, row);
    // The two-byte prefix has no room for X, B or W, and implies the map 0F.
    let fits_two_bytes = fields.rxb() & 0b011 == 0 && !w && row.map == 1;
    if fits_two_bytes {
        out.extend_from_slice(&[0xc5, (inverted_rxb & 0x80) | vvvv_l_pp]);
    } else {
        out.extend_from_slice(&[0xc4, inverted_rxb | row.map, u8::from(w) << 7 | vvvv_l_pp]);
    }
}

fn evex_prefix(out: &mut Vec<u8>, inst: &Inst, row: &Row, fields: &Fields) {
    debug_assert!(row.evex, "{inst:?} has no EVEX encoding");
    // With no index to extend, X is the fifth bit of `rm`.
    let rxb = if inst.memory.is_none() { fields.rxb() | bit(fields.rm, 4) << 1 } else { fields.rxb() };
    let r_prime = bit(fields.reg, 4);
    let v_prime = if row.form == Form::Indexed { bit(fields.index, 4) } else { bit(fields.vvvv, 4) };
    let length = inst.size / 32;

    let p0 = !rxb << 5 | (r_prime ^ 1) << 4 | row.map;
    let p1 = u8::from(row.evex_w) << 7 | (!fields.vvvv & 15) << 3 | 1 << 2 | row.prefix;
    let p2 = u8::from(zeroes_masked_lanes(inst)) << 7
        | length << 5
        | u8::from(inst.broadcast) << 4
        | (v_prime ^ 1) << 3
        | number(inst[Role::K]);
    out.extend_from_slice(&[0x62, p0, p1, p2]);
}

/// The lanes that are off become zero, unless there is an operand to take them from: `Old`, or a blend's `A`.
fn zeroes_masked_lanes(inst: &Inst) -> bool {
    use Opcode::{Pblendmb, Pblendmd, Pblendmq, Pblendmw};
    let merges = inst.has(Role::Old) || matches!(inst.opcode, Pblendmb | Pblendmw | Pblendmd | Pblendmq);
    let writes_vector = inst.has(Role::Dst) && inst[Role::Dst].class() == VECTOR && !inst.is_gather_or_scatter();
    inst.has(Role::K) && writes_vector && !merges
}

/// Appends ModRM, SIB and the displacement. Gives the displacement's offset if it is left for a relocation.
fn operand_bytes(out: &mut Vec<u8>, inst: &Inst, fields: &Fields, displacement_unit: i32) -> Option<usize> {
    // The values of ModRM's `mod`.
    const NO_DISPLACEMENT: u8 = 0x00;
    const SHORT_DISPLACEMENT: u8 = 0x40;
    const LONG_DISPLACEMENT: u8 = 0x80;
    const REGISTER: u8 = 0xc0;
    // The numbers of `rsp` and `rbp` have these meanings instead, in some fields.
    const SIB_FOLLOWS: u8 = 4;
    const NO_INDEX: u8 = 4;
    const NO_BASE: u8 = 5;

    let reg = (fields.reg & 7) << 3;
    let base = fields.rm & 7;
    let Some(memory) = inst.memory else {
        out.push(REGISTER | reg | base);
        return None;
    };
    if memory.anchor != Anchor::Absolute {
        out.extend_from_slice(&[reg | NO_BASE, 0, 0, 0, 0]);
        return Some(out.len() - 4);
    }

    debug_assert!(inst[Role::Index] != physical(RSP), "rsp cannot be an index");
    let scaled_index = if inst.has(Role::Index) { memory.shift << 6 | (fields.index & 7) << 3 } else { NO_INDEX << 3 };
    let displacement = memory.displacement;
    if !inst.has(Role::Base) {
        out.extend_from_slice(&[reg | SIB_FOLLOWS, scaled_index | NO_BASE]);
        out.extend_from_slice(&displacement.to_le_bytes());
        return None;
    }

    let units = displacement / displacement_unit;
    let mode = if displacement == 0 && base != NO_BASE {
        NO_DISPLACEMENT
    } else if displacement % displacement_unit == 0 && i8::try_from(units).is_ok() {
        SHORT_DISPLACEMENT
    } else {
        LONG_DISPLACEMENT
    };
    if inst.has(Role::Index) || base == SIB_FOLLOWS {
        out.extend_from_slice(&[mode | reg | SIB_FOLLOWS, scaled_index | base]);
    } else {
        out.push(mode | reg | base);
    }
    match mode {
        SHORT_DISPLACEMENT => out.push(units as u8),
        LONG_DISPLACEMENT => out.extend_from_slice(&displacement.to_le_bytes()),
        _ => {}
    }
    None
}

/// Appends an opcode that holds a register's number in its low three bits.
fn opcode_with_register(out: &mut Vec<u8>, mut rex_bits: u8, opcode: u8, reg: Reg) {
    if number(reg) >= 8 {
        rex_bits |= REX_B;
    }
    if rex_bits != 0 {
        out.push(REX | rex_bits);
    }
    out.push(opcode + (number(reg) & 7));
}

/// Appends `mov reg, value` in its shortest form. It leaves the flags alone.
pub(super) fn move_immediate(out: &mut Vec<u8>, reg: Reg, value: u64) {
    const MOV: u8 = 0xb8;
    if let Ok(zero_extended) = u32::try_from(value) {
        opcode_with_register(out, 0, MOV, reg);
        out.extend_from_slice(&zero_extended.to_le_bytes());
    } else if let Ok(sign_extended) = i32::try_from(value as i64) {
        instruction(out, &Inst::new(Opcode::Mov_imm, 8).dst(reg).imm(sign_extended), false);
    } else {
        opcode_with_register(out, REX_W, MOV, reg);
        out.extend_from_slice(&value.to_le_bytes());
    }
}

/// Appends `lea reg, [rip]`, which gives the address of the next instruction.
pub(super) fn address_of_next(out: &mut Vec<u8>, reg: Reg) {
    // An address among the constants counts from `rip`. With no relocation, its displacement stays zero.
    instruction(out, &Inst::new(Opcode::Lea, 8).dst(reg).at(Address::at(Anchor::Constants, 0)), false);
}

pub(super) fn push(out: &mut Vec<u8>, reg: Reg) {
    opcode_with_register(out, 0, 0x50, reg);
}

pub(super) fn pop(out: &mut Vec<u8>, reg: Reg) {
    opcode_with_register(out, 0, 0x58, reg);
}

/// Appends a call, whose last four bytes are left for a relocation.
pub(super) fn call(out: &mut Vec<u8>) {
    out.extend_from_slice(&[0xe8, 0, 0, 0, 0]);
}

/// How far a jump can go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Short,
    Long,
}

impl Reach {
    pub(super) fn distance_bytes(self) -> usize {
        match self {
            Self::Short => 1,
            Self::Long => 4,
        }
    }
}

/// The size of what [`jump`] appends.
pub(super) fn jump_bytes(condition: Option<Condition>, reach: Reach) -> usize {
    let opcode_bytes = if condition.is_some() && reach == Reach::Long { 2 } else { 1 };
    opcode_bytes + reach.distance_bytes()
}

/// Appends a jump over `distance` bytes, counted from its own end.
pub(super) fn jump(out: &mut Vec<u8>, condition: Option<Condition>, distance: i32, reach: Reach) {
    match (condition, reach) {
        (None, Reach::Short) => out.push(0xeb),
        (None, Reach::Long) => out.push(0xe9),
        (Some(condition), Reach::Short) => out.push(0x70 + condition.0),
        (Some(condition), Reach::Long) => out.extend_from_slice(&[0x0f, 0x80 + condition.0]),
    }
    out.extend_from_slice(&distance.to_le_bytes()[..reach.distance_bytes()]);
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
