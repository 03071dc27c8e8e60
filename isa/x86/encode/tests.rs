//! Checks every row against `iced-x86`'s decoder: in each encoding and size, with low and high
//! registers, and with each form of address.

use crate::isa::x86::inst::{Address, Anchor, Condition, Inst, Role};
use crate::isa::x86::opcodes::{Access, Form, Immediate, OPCODES, Opcode, Row};
use crate::isa::x86::registers::{GENERAL, MASK, NONE, Reg, VECTOR};
use iced_x86::{Decoder, DecoderOptions, Instruction, OpKind, Register};
use regalloc2::RegClass;

/// Where the decoder's mnemonic is not the row's name, with or without a `v`: the row's name, and the other.
const OTHER_NAMES: &[(&str, &str)] = &[
    ("cmov", "cmovs"),
    ("set", "sets"),
    ("jumpindirect", "jmp"),
    ("movhps", "movlhps"),
    ("pand", "pandd"),
    ("pandn", "pandnd"),
    ("por", "pord"),
    ("pxor", "pxord"),
    ("roundps", "rndscaleps"),
    ("roundpd", "rndscalepd"),
    ("roundss", "rndscaless"),
    ("roundsd", "rndscalesd"),
    ("insertf128", "insertf32x4"),
    ("extractf128", "extractf32x4"),
    ("broadcastf128", "broadcastf32x4"),
];

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Legacy,
    Vex,
    Evex,
}

fn decode(inst: &Inst, encoding: Encoding) -> Instruction {
    let mut bytes = Vec::new();
    super::instruction(&mut bytes, inst, encoding != Encoding::Legacy);
    let decoded = Decoder::new(64, &bytes, DecoderOptions::NONE).decode();
    assert!(!decoded.is_invalid() && decoded.len() == bytes.len(), "{inst:?} gave {bytes:02x?}");
    decoded
}

fn same(decoded: Register, reg: Reg) -> bool {
    let full = decoded.full_register();
    let class = if full.is_gpr() {
        GENERAL
    } else if full.is_k() {
        MASK
    } else {
        VECTOR
    };
    let high_byte = (Register::AH..=Register::BH).contains(&decoded);
    if decoded == Register::None { reg == NONE } else { !high_byte && reg == Reg::new(full.number(), class) }
}

fn check(inst: Inst, operands: &[Role], encoding: Encoding) {
    let (row, decoded) = (inst.opcode.row(), decode(&inst, encoding));
    let context = std::fmt::from_fn(|f| write!(f, "{inst:?} decodes as `{decoded}`"));
    let plain = |name: String| name.to_lowercase().split('_').next().unwrap().trim_start_matches('v').to_owned();
    let (ours, theirs) = (plain(format!("{:?}", inst.opcode)), plain(format!("{:?}", decoded.mnemonic())));
    assert!(ours == theirs || OTHER_NAMES.contains(&(&ours, &theirs)), "{context}");

    let registers = (0..decoded.op_count()).filter(|&index| decoded.op_kind(index) == OpKind::Register);
    let registers: Vec<Register> = registers.map(|index| decoded.op_register(index)).collect();
    let expected: Vec<Reg> = operands.iter().map(|&role| inst[role]).filter(|&reg| reg != NONE).collect();
    let implicit = usize::from(matches!(inst.opcode, Opcode::Shl | Opcode::Shr | Opcode::Sar | Opcode::Rol));
    assert!(registers.len() == expected.len() + implicit, "{context}");
    assert!(registers.iter().zip(expected).all(|(&decoded, reg)| same(decoded, reg)), "{context}");
    let vectors = registers
        .iter()
        .chain([&decoded.memory_index()])
        .filter(|reg| reg.is_vector_register())
        .map(|reg| reg.size())
        .max();
    if let Some(widest) = vectors {
        assert_eq!(
            widest.max(decoded.memory_size().size()).max(if inst.broadcast { inst.size.into() } else { 0 }),
            inst.size.into(),
            "{context}"
        );
    } else if row.is_general() && row.access == Access::Fraction(1) {
        assert!(registers[..registers.len() - implicit].iter().all(|reg| reg.size() == inst.size.into()), "{context}");
    }
    assert!(same(decoded.op_mask(), inst[Role::K]), "{context}");

    if let Some(memory) = inst.memory {
        assert!(
            same(decoded.memory_base(), inst[Role::Base]) && same(decoded.memory_index(), inst[Role::Index]),
            "{context}"
        );
        assert_eq!(decoded.memory_displacement64() as i32, memory.displacement, "{context}");
        assert_eq!(decoded.memory_index_scale(), 1 << memory.shift, "{context}");
        assert_eq!(decoded.is_broadcast(), inst.broadcast, "{context}");
        assert!(
            inst.opcode == Opcode::Lea || Some(decoded.memory_size().size() as u8) == inst.access_bytes(),
            "{context}"
        );
    }
    if matches!(row.immediate, Immediate::Byte | Immediate::UpToFour) {
        assert_eq!(decoded.immediate(decoded.op_count() - 1), inst.immediate() as u64, "{context}");
    }
}

/// The roles of an instruction's registers, in Intel's order.
fn roles(opcode: Opcode, encoding: Encoding) -> &'static [Role] {
    use {Opcode::*, Role::*};
    match (opcode, opcode.row().form) {
        (Shlx | Shrx | Sarx | Bzhi, _) => &[Dst, B, A],
        (Test | Bt, _) => &[B, A],
        (Blendvps_vex | Blendvpd_vex | Pblendvb_vex, _) => &[Dst, A, B, C],
        (Vmaskmovps_store | Vmaskmovpd_store, _) => &[Dst, C, A],
        (_, Form::Binary | Form::Merge | Form::Digit) if encoding == Encoding::Legacy => match opcode.row().form {
            Form::Digit => &[B],
            _ => &[Dst, B],
        },
        (_, Form::Binary | Form::Merge) => &[Dst, A, B],
        (_, Form::Unary | Form::Digit) => &[Dst, B],
        (_, Form::Out) => &[Dst, A],
        (_, Form::Compare) => &[A, B],
        (_, Form::Indexed) if encoding == Encoding::Vex => &[Dst, C],
        (_, Form::Indexed) => &[Dst],
        _ => &[],
    }
}

fn sizes(opcode: Opcode, encoding: Encoding) -> Vec<u8> {
    use Opcode::*;
    let row = opcode.row();
    match opcode {
        Mov_store | Mov_imm | Cmp | Cmp_imm | Test | Test_imm | Xchg | Xadd | Cmpxchg => vec![1, 2, 4, 8],
        Movsxd => vec![8],
        Call | Jmp | Ldmxcsr | Stmxcsr => vec![4],
        _ if row.is_general() => vec![4, 8],
        _ => [16, 32, 64]
            .into_iter()
            .take(encoding as usize + 1)
            .filter(|size| (row.sizes.0..=row.sizes.1).contains(size))
            .collect(),
    }
}

fn addresses(row: &Row, index: Reg) -> Vec<Address> {
    let mut all = Vec::new();
    for base in [0, 4, 5, 12, 13].map(|number| Reg::new(number, GENERAL)).into_iter().chain([NONE]) {
        for (displacement, shift) in [(0, 0), (-8, 1), (64, 2), (1024, 3), (100_001, 0)] {
            let plain = Address { base, ..Address::at(Anchor::Absolute, displacement) };
            all.push(plain.indexed(index, shift));
            if row.form != Form::Indexed {
                all.push(plain);
            }
        }
    }
    all
}

fn check_row(opcode: Opcode, encoding: Encoding, size: u8, numbers: [usize; 4]) {
    use Opcode::*;
    let (row, roles) = (opcode.row(), roles(opcode, encoding));
    let in_rm = if row.form == Form::Out { Role::Dst } else { Role::B };
    let reg = |number: usize, class: RegClass| Reg::new(number % [16, 32, 8][class as usize], class);
    let mut inst = match row.immediate {
        Immediate::None => Inst::new(opcode, size),
        Immediate::Condition => Inst::new(opcode, size).when(Condition::SIGN),
        Immediate::Byte | Immediate::UpToFour => Inst::new(opcode, size).imm(8),
    };
    for (&role, number) in roles.iter().zip(numbers) {
        let vvvv = role == Role::A && matches!(row.form, Form::Binary | Form::Merge);
        inst[role] =
            reg(number, if role == in_rm || vvvv && row.reg_class == MASK { row.rm_class } else { row.reg_class });
    }
    let masked = encoding == Encoding::Evex && (row.lane_bytes != 0 || row.form == Form::Indexed);
    inst[Role::K] = if masked { Reg::new(5, MASK) } else { NONE };
    let only_memory = row.form == Form::Indexed
        || row.lock
        || matches!(
            opcode,
            Lea | Movnti | Movntps | Movss_load | Movsd_load | Movss_store | Movsd_store | Movhps_store
        )
        || matches!(opcode, Prefetchnta | Prefetcht0 | Prefetcht1 | Prefetcht2 | Ldmxcsr | Stmxcsr | Kmovq_store)
        || matches!(opcode, Vbroadcastf128 | Vmaskmovps | Vmaskmovpd | Vmaskmovps_store | Vmaskmovpd_store);
    if !only_memory {
        check(inst, roles, encoding);
    }
    let register_only =
        row.form == Form::Bare || row.form == Form::Digit && !row.is_general() && encoding != Encoding::Evex;
    if inst.access_bytes().is_some() && !register_only {
        for address in addresses(row, reg(numbers[3], if row.form == Form::Indexed { VECTOR } else { GENERAL })) {
            let inst = inst.with(in_rm, NONE).at(address);
            check(inst, roles, encoding);
            if row.broadcasts && encoding == Encoding::Evex {
                check(Inst { broadcast: true, ..inst }, roles, encoding);
            }
        }
    }
}

#[test]
fn every_row_decodes_as_itself() {
    // A filetest decodes those for tiles.
    for &opcode in OPCODES.iter().filter(|opcode| !matches!(opcode.row().form, Form::Pseudo | Form::Tile)) {
        let row = opcode.row();
        for (encoding, exists) in [(Encoding::Legacy, row.legacy), (Encoding::Vex, row.vex), (Encoding::Evex, row.evex)]
        {
            if !exists {
                continue;
            }
            let numbers = match encoding {
                Encoding::Evex => [[17, 26, 19, 27], [30, 23, 8, 17], [25, 16, 31, 3]],
                _ => [[1, 2, 3, 7], [9, 10, 11, 14], [6, 13, 7, 9]],
            };
            for size in sizes(opcode, encoding) {
                for numbers in numbers {
                    check_row(opcode, encoding, size, numbers);
                }
            }
        }
    }
}
