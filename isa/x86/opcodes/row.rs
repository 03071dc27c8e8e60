//! One row of the table of opcodes, and the little language that rows are written in.
//!
//! A row begins with words as in Intel's manual: a prefix (`66`, `F2`, `F3`), a map (`0F`, `0F38`, `0F3A`), the opcode,
//! and perhaps `/digit`. So `Paddd Binary "66 0F FE d comm"` is `66 0F FE`, works on 4-byte lanes, and commutes.
//!
//! | Word | Meaning |
//! | --- | --- |
//! | `l`, `v`, `e`, `lv`, `ve` | It has only these of the legacy, VEX and EVEX encodings. The default is all three. |
//! | `gg`, `vg`, `gv`, `kv`... | The classes of ModRM's `reg` and `rm`: general, vector or mask. The default is `vv`. |
//! | `W1`, `E1`, `L1` | W is set; W is set in EVEX alone; L is set. |
//! | `+r` | The register's number is added to the opcode, and there is no ModRM. |
//! | `ib`, `iz`, `cc` | A byte immediate; one of up to four bytes; a condition added to the opcode. |
//! | `m1` to `m32`, `half`, `quarter`, `eighth`, `nomem` | What it accesses in memory, if not its whole size. |
//! | `y`, `w`, `d`, `q` | It works lane by lane on 1, 2, 4 or 8 bytes, so it can be masked. `d` and `q` imply `bcst`, and `q` implies `E1`. |
//! | `bcst` | EVEX can broadcast its memory operand. |
//! | `x16` | It exists only at 16 bytes. `wide` exists only above that, and `x64` only at 64. |
//! | `comm`, `load`, `flags`, `lock` | It commutes; it only copies; it reads the flags; it is locked. |
//!
//! Rows are parsed when the crate is compiled, so a mistake in one is a compile error.

use crate::isa::x86::registers::{GENERAL, MASK, VECTOR};
use regalloc2::RegClass;

/// Which operand goes in which field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// `reg = op(rm)`.
    Unary,
    /// `reg = op(vvvv, rm)`. In the legacy encoding `reg` is also the first operand.
    Binary,
    /// `reg = op(rm)` on one lane. The processor merges in the other lanes, which we do not want.
    Merge,
    /// `rm = op(reg)`.
    Out,
    /// `flags = op(reg, rm)`.
    Compare,
    /// `vvvv = op(rm)`, or in the legacy encoding `rm = op(rm)`. `reg` is part of the opcode.
    Digit,
    /// A gather or a scatter, which destroys its mask.
    Indexed,
    /// It names tiles, whose numbers for `reg`, `rm` and `vvvv` are the low bytes of its immediate.
    Tile,
    /// No ModRM byte.
    Bare,
    /// Not one instruction: the assembler expands it.
    Pseudo,
}

/// How many bytes a memory operand covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    None,
    Bytes(u8),
    /// The instruction's size, divided by this.
    Fraction(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Immediate {
    None,
    Byte,
    /// As many bytes as the operands have, but no more than four.
    UpToFour,
    /// None, but a condition's number is added to the opcode.
    Condition,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    pub(crate) form: Form,
    /// As VEX numbers them: none, `66`, `F3`, `F2`.
    pub(crate) prefix: u8,
    /// As VEX numbers them: none, `0F`, `0F38`, `0F3A`.
    pub(crate) map: u8,
    pub(crate) opcode: u8,
    /// What ModRM's `reg` holds, where that is part of the opcode.
    pub(crate) digit: u8,
    pub(crate) register_in_opcode: bool,
    pub(crate) immediate: Immediate,
    /// The bit W, in REX and VEX.
    pub(crate) w: bool,
    /// The bit W in EVEX, where it also says that lanes have 8 bytes.
    pub(crate) evex_w: bool,
    /// Whether VEX's bit L is set at any size.
    pub(crate) long: bool,
    pub(crate) lock: bool,

    // The encodings that it has.
    pub(crate) legacy: bool,
    pub(crate) vex: bool,
    pub(crate) evex: bool,

    pub(crate) reg_class: RegClass,
    pub(crate) rm_class: RegClass,
    pub(crate) access: Access,
    /// The least and the greatest vector size.
    pub(crate) sizes: (u8, u8),
    /// The bytes that a mask's bit governs, or 0 if a blend cannot be folded into it.
    pub(crate) lane_bytes: u8,
    pub(crate) broadcasts: bool,
    pub(crate) commutes: bool,
    /// Whether it is a plain load, which another instruction's memory operand can stand for.
    pub(crate) only_copies: bool,
    pub(crate) reads_flags: bool,
    /// An integer operation, which first came in 32 bytes with AVX2. Its name begins with `P`.
    pub(crate) packed_integer: bool,
}

impl Row {
    pub(super) const fn parse(name: &str, form: Form, text: &str) -> Self {
        let mut row = Row {
            form,
            prefix: 0,
            map: 0,
            opcode: 0,
            digit: 0,
            register_in_opcode: false,
            immediate: Immediate::None,
            w: false,
            evex_w: false,
            long: false,
            lock: false,
            legacy: true,
            vex: true,
            evex: true,
            reg_class: VECTOR,
            rm_class: VECTOR,
            access: Access::Fraction(1),
            sizes: (16, 64),
            lane_bytes: 0,
            broadcasts: false,
            commutes: false,
            only_copies: false,
            reads_flags: false,
            packed_integer: name.as_bytes()[0] == b'P',
        };
        let mut rest = text.as_bytes();
        let mut is_first = true;
        while !rest.is_empty() {
            let mut length = 0;
            while length < rest.len() && rest[length] != b' ' {
                length += 1;
            }
            let (word, after) = rest.split_at(length);
            row.read_word(word, is_first);
            is_first = false;
            rest = after.trim_ascii_start();
        }
        row
    }

    /// A few words could also be opcodes. `66` is a prefix only as the first word, `0F` is a map only if there is none
    /// yet, and `E1` sets W only after the opcode.
    const fn read_word(&mut self, word: &[u8], is_first: bool) {
        match word {
            b"66" if is_first => self.prefix = 1,
            b"F3" if is_first => self.prefix = 2,
            b"F2" if is_first => self.prefix = 3,
            b"0F" if self.map == 0 => self.map = 1,
            b"0F38" => self.map = 2,
            b"0F3A" => self.map = 3,
            b"W1" => (self.w, self.evex_w) = (true, true),
            b"E1" if self.opcode != 0 => self.evex_w = true,
            b"+r" => self.register_in_opcode = true,
            b"L1" => self.long = true,
            [b'/', digit] => self.digit = *digit - b'0',
            [high @ (b'0'..=b'9' | b'A'..=b'F'), low] => self.opcode = hex(*high) << 4 | hex(*low),
            b"l" => (self.vex, self.evex) = (false, false),
            b"v" => (self.legacy, self.evex) = (false, false),
            b"e" => (self.legacy, self.vex) = (false, false),
            b"lv" => self.evex = false,
            b"ve" => self.legacy = false,
            [reg @ (b'g' | b'v' | b'k'), rm @ (b'g' | b'v' | b'k')] => {
                (self.reg_class, self.rm_class) = (class(*reg), class(*rm))
            }
            b"ib" => self.immediate = Immediate::Byte,
            b"iz" => self.immediate = Immediate::UpToFour,
            b"cc" => (self.immediate, self.reads_flags) = (Immediate::Condition, true),
            b"nomem" => self.access = Access::None,
            b"half" => self.access = Access::Fraction(2),
            b"quarter" => self.access = Access::Fraction(4),
            b"eighth" => self.access = Access::Fraction(8),
            [b'm', ones] => self.access = Access::Bytes(*ones - b'0'),
            [b'm', tens, ones] => self.access = Access::Bytes((*tens - b'0') * 10 + *ones - b'0'),
            b"y" => self.lane_bytes = 1,
            b"w" => self.lane_bytes = 2,
            b"d" => (self.lane_bytes, self.broadcasts) = (4, true),
            b"q" => (self.lane_bytes, self.broadcasts, self.evex_w) = (8, true, true),
            b"bcst" => self.broadcasts = true,
            b"x16" => self.sizes = (16, 16),
            b"wide" => self.sizes = (32, 64),
            b"x64" => self.sizes = (64, 64),
            b"comm" => self.commutes = true,
            b"load" => self.only_copies = true,
            b"flags" => self.reads_flags = true,
            b"lock" => self.lock = true,
            _ => panic!("unknown word in the encoding table"),
        }
    }

    /// Whether it works on general registers alone, so that its size is an operand size.
    pub(crate) fn is_general(&self) -> bool {
        self.reg_class == GENERAL && self.rm_class == GENERAL
    }

    /// The class of the register that it writes.
    pub(crate) fn result_class(&self) -> RegClass {
        if matches!(self.form, Form::Out | Form::Digit) { self.rm_class } else { self.reg_class }
    }

    /// Whether it is encoded the old way, where the result overwrites an operand.
    pub(crate) fn is_legacy(&self, has_avx: bool) -> bool {
        self.legacy && !(has_avx && (self.vex || self.evex))
    }

    /// The bytes that a broadcast repeats.
    pub(crate) fn broadcast_bytes(&self) -> u8 {
        if self.evex_w { 8 } else { 4 }
    }
}

const fn hex(digit: u8) -> u8 {
    if digit <= b'9' { digit - b'0' } else { digit - b'A' + 10 }
}

const fn class(letter: u8) -> RegClass {
    match letter {
        b'g' => GENERAL,
        b'v' => VECTOR,
        _ => MASK,
    }
}
