//! The reserved names of pseudo-operations, such as `%gather_s4_o12`, and the spelling of symbols.

use crate::ir::tile::TileOp;
use crate::ir::{ANY_LANE, Align, Class, Combine, Func, Locality, Mem, Op, Patterns};
use cranelift_codegen::ir::LibCall;

const LOCALITIES: [(Locality, &str); 5] = [
    (Locality::L1, "l1"),
    (Locality::L2, "l2"),
    (Locality::L3, "l3"),
    (Locality::Once, "once"),
    (Locality::Write, "write"),
];

/// The operation's name, then its immediates, joined by `_`.
pub(super) fn spell(func: &Func, op: Op) -> String {
    let mut words = vec![op.name().to_owned()];
    match op {
        Op::Icmp(cc) => words.push(cc.to_string()),
        Op::Fcmp(cc) => words.push(cc.to_string()),
        Op::Part(index) => words.push(index.to_string()),
        Op::Unroll(count) => words.push(count.to_string()),
        Op::Reduce(combine) | Op::Atomic(combine) => words.push(combine.op().name().into()),
        Op::Prefetch(locality) => {
            words.extend(LOCALITIES.iter().filter(|row| row.0 == locality).map(|row| row.1.into()))
        }
        Op::Tile(op) => words.extend(TileOp::NAMES.iter().filter(|row| row.0 == op).map(|row| row.1.into())),
        Op::Gather(_, scale) | Op::Scatter(_, scale) => words.push(format!("s{scale}")),
        Op::LoadPart(_, bytes) | Op::StorePart(_, bytes) => words.push(format!("b{bytes}")),
        Op::Shuffle(pattern) => words.extend(
            func.pattern(pattern).iter().map(|&lane| if lane == ANY_LANE { "u".into() } else { lane.to_string() }),
        ),
        _ => {}
    }
    if let Some(mem) = op.mem() {
        words.extend((mem.offset != 0).then(|| format!("o{}", mem.offset).replace('-', "m")));
        words.extend((mem.align != Align::BYTE).then(|| format!("a{}", mem.align.bytes())));
        let flags = [(mem.readonly, "readonly"), (mem.streaming, "streaming"), (mem.some_active, "active")];
        words.extend(flags.iter().filter(|flag| flag.0).map(|flag| flag.1.into()));
    }
    words.join("_")
}

/// The operation that a name stands for, if it is reserved.
pub(super) fn read(name: &str, patterns: &mut Patterns) -> Option<Op> {
    let is_callable = |op: &&Op| **op != Op::Param && op.class() != Class::Terminator;
    if let Some(&op) = Op::PLAIN.iter().filter(is_callable).find(|op| op.name() == name) {
        return Some(op);
    }
    let (head, rest) = name.split_once('_').unwrap_or((name, ""));
    let combine = || Combine::ALL.into_iter().find(|combine| combine.op().name() == rest);
    Some(match head {
        "icmp" => Op::Icmp(rest.parse().ok()?),
        "fcmp" => Op::Fcmp(rest.parse().ok()?),
        "part" => Op::Part(rest.parse().ok()?),
        "unroll" => Op::Unroll(rest.parse().ok()?),
        "reduce" => Op::Reduce(combine()?),
        "atomic" => Op::Atomic(combine()?),
        "prefetch" => Op::Prefetch(LOCALITIES.iter().find(|row| row.1 == rest)?.0),
        "tile" => Op::Tile(TileOp::NAMES.iter().find(|row| row.1 == rest)?.0),
        "shuffle" => {
            let lanes = rest.split('_').map(|lane| if lane == "u" { Some(ANY_LANE) } else { lane.parse().ok() });
            Op::Shuffle(patterns.intern(&lanes.collect::<Option<Vec<_>>>()?))
        }
        _ => return read_access(name),
    })
}

fn read_access(name: &str) -> Option<Op> {
    let mem = Mem::default();
    let accesses = [
        Op::LoadPart(mem, 0),
        Op::StorePart(mem, 0),
        Op::Load(mem),
        Op::Store(mem),
        Op::MaskedLoad(mem),
        Op::MaskedStore(mem),
        Op::Gather(mem, 1),
        Op::Scatter(mem, 1),
        Op::CompressStore(mem),
    ];
    let (mut op, rest) = accesses.into_iter().find_map(|op| Some((op, name.strip_prefix(op.name())?)))?;
    let mut words = rest.split('_');
    words.next().filter(|joined| joined.is_empty())?;
    for word in words {
        match (word, word.split_at_checked(1)?, &mut op) {
            ("readonly", ..) => op.mem_mut()?.readonly = true,
            ("streaming", ..) => op.mem_mut()?.streaming = true,
            ("active", ..) => op.mem_mut()?.some_active = true,
            (_, ("o", offset), _) => op.mem_mut()?.offset = offset.replace('m', "-").parse().ok()?,
            (_, ("a", bytes), _) => op.mem_mut()?.align = Align::of(bytes.parse().ok()?),
            (_, ("s", number), Op::Gather(_, scale) | Op::Scatter(_, scale)) => *scale = number.parse().ok()?,
            (_, ("b", number), Op::LoadPart(_, bytes) | Op::StorePart(_, bytes)) => *bytes = number.parse().ok()?,
            _ => return None,
        }
    }
    Some(op)
}

/// A symbol's name as the reader takes it. `_x2e_` stands for a byte that it would refuse or misread.
pub(super) fn escape(name: &str) -> String {
    let reserved = read(name, &mut Patterns::default()).is_some() || name.parse::<LibCall>().is_ok();
    let mut text = String::new();
    for (index, byte) in name.bytes().enumerate() {
        let is_plain = byte.is_ascii_alphanumeric() || byte == b'_' && escaped_byte(&name[index..]).is_none();
        if is_plain && !(reserved && index == 0) {
            text.push(byte.into());
        } else {
            text += &format!("_x{byte:02x}_");
        }
    }
    text
}

pub(super) fn unescape(mut text: &str) -> String {
    let mut bytes = Vec::new();
    while let Some(first) = text.chars().next() {
        let escaped = escaped_byte(text).filter(|_| text[4..].starts_with('_'));
        bytes.extend_from_slice(escaped.as_ref().map_or(&text.as_bytes()[..first.len_utf8()], std::slice::from_ref));
        text = &text[if escaped.is_some() { 5 } else { first.len_utf8() }..];
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// No symbol can hold a NUL, so `_x00_` stands for itself.
fn escaped_byte(text: &str) -> Option<u8> {
    u8::from_str_radix(text.strip_prefix("_x")?.get(..2)?, 16).ok().filter(|&byte| byte != 0)
}
