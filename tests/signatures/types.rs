//! Random types, each with its spelling in ISPC and in C.

use fastrand::Rng;
use std::fmt::Write;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Convention {
    SystemV,
    Windows,
    Vectorcall,
    Aapcs,
    AppleArm,
}

impl Convention {
    pub fn is_arm(self) -> bool {
        matches!(self, Self::Aapcs | Self::AppleArm)
    }
}

pub struct Target {
    pub name: &'static str,
    pub lanes: usize,
    /// The bytes of a lane of a varying `bool` in a call.
    mask_bytes: usize,
    /// The fewest elements that a uniform short vector is padded to.
    least_length: usize,
    pub register_bytes: usize,
    pub c_flag: &'static str,
}

const fn target(
    name: &'static str,
    lanes: usize,
    mask_bytes: usize,
    register_bytes: usize,
    c_flag: &'static str,
) -> Target {
    Target { name, lanes, mask_bytes, least_length: 16 / mask_bytes, register_bytes, c_flag }
}

pub static TARGETS: [Target; 18] = [
    target("avx2-i32x8", 8, 4, 32, "-mavx2"),
    target("sse2-i32x4", 4, 4, 16, "-msse2"),
    target("cranelift-i32x4", 4, 4, 16, "-msse4.2"),
    target("avx1-i64x4", 4, 8, 32, "-mavx"),
    target("sse4-i16x8", 8, 2, 16, "-msse4.2"),
    target("avx2-i32x4", 4, 4, 32, "-mavx2"),
    target("avx2-i32x16", 16, 4, 32, "-mavx2"),
    target("sse2-i32x8", 8, 4, 16, "-msse2"),
    target("avx1-i32x8", 8, 4, 32, "-mavx"),
    target("sse4-i8x16", 16, 1, 16, "-msse4.2"),
    target("avx2-i8x32", 32, 1, 32, "-mavx2"),
    Target { least_length: 4, ..target("avx512skx-x16", 16, 1, 64, "-march=skylake-avx512") },
    target("neon-i32x4", 4, 4, 16, ""),
    target("neon-i32x8", 8, 4, 16, ""),
    target("neon-i16x8", 8, 2, 16, ""),
    target("neon-i8x16", 16, 1, 16, ""),
    target("neon-i16x16", 16, 2, 16, ""),
    target("neon-i8x32", 32, 1, 16, ""),
];

#[derive(Clone, Copy, PartialEq, Eq)]
struct Scalar {
    ispc: &'static str,
    c: &'static str,
    /// The element of a vector of these in C.
    lane: &'static str,
    bytes: usize,
}

const fn number(ispc: &'static str, c: &'static str, bytes: usize) -> Scalar {
    Scalar { ispc, c, lane: c, bytes }
}

const BOOL: Scalar = Scalar { ispc: "bool", c: "bool", lane: "uint8_t", bytes: 1 };
const FLOAT16: Scalar = Scalar { ispc: "float16", c: "_Float16", lane: "uint16_t", bytes: 2 };
const FLOATS: [Scalar; 2] = [number("float", "float", 4), number("double", "double", 8)];
const INTEGERS: [Scalar; 8] = [
    number("int8", "int8_t", 1),
    number("int16", "int16_t", 2),
    number("int32", "int32_t", 4),
    number("int64", "int64_t", 8),
    number("uint8", "uint8_t", 1),
    number("uint16", "uint16_t", 2),
    number("uint32", "uint32_t", 4),
    number("uint64", "uint64_t", 8),
];
/// These cannot be the elements of a short vector. `Address` is a pointer.
const OTHERS: [Scalar; 2] = [
    Scalar { ispc: "Address", c: "float *", lane: "uint64_t", bytes: 8 },
    Scalar { ispc: "Colour", c: "enum Colour", lane: "uint32_t", bytes: 4 },
];

/// No type is larger than this, padding included.
pub const MOST_BYTES: usize = 2048;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Scalar,
    Float16,
    /// An integer that a caller extends to 32 bits.
    Narrow,
    /// A varying number or pointer.
    Varying,
    /// A varying `bool`, with the ISPC integer that has the size of its lanes.
    Mask(&'static str),
    ShortVector,
    Struct,
    /// A struct that has a varying part, or a varying short vector.
    VaryingStruct,
}

#[derive(Clone)]
pub struct Type {
    pub kind: Kind,
    pub ispc: String,
    pub c: String,
    /// A C function of an offset, which makes up a value there.
    pub maker: String,
    /// For a struct, at least its size.
    pub bytes: usize,
    /// Whether ISPC calls the whole `varying`, which a uniform struct with a varying member is not.
    pub is_varying: bool,
}

/// Makes types, and collects the definitions that they need.
pub struct Types {
    pub rng: Rng,
    target: &'static Target,
    with_float16: bool,
    count: usize,
    structs: Vec<Type>,
    pub ispc: String,
    pub c: String,
}

impl Types {
    pub fn new(rng: Rng, target: &'static Target, with_float16: bool) -> Self {
        let ispc = "typedef uniform float *Address;\nenum Colour { RED, GREEN };\nexport { Colour };\n".into();
        Self { rng, target, with_float16, count: 0, structs: Vec::new(), ispc, c: String::new() }
    }

    fn new_name(&mut self, prefix: &str) -> String {
        self.count += 1;
        format!("{prefix}{}", self.count)
    }

    fn element(&mut self) -> Scalar {
        match self.rng.usize(..12) {
            0 => BOOL,
            1 if self.with_float16 => FLOAT16,
            1..7 => FLOATS[self.rng.usize(..FLOATS.len())],
            _ => INTEGERS[self.rng.usize(..INTEGERS.len())],
        }
    }

    fn scalar(&mut self) -> Scalar {
        if self.rng.usize(..8) == 0 { OTHERS[self.rng.usize(..OTHERS.len())] } else { self.element() }
    }

    /// Defines a C function that makes up a value, given its statements.
    fn maker(&mut self, statements: &str) -> String {
        let name = self.new_name("make");
        writeln!(self.c, "static void {name}(int at) {{ {statements} }}").unwrap();
        name
    }

    /// The maker of so many scalars side by side.
    fn scalars_maker(&mut self, scalar: Scalar, count: usize) -> String {
        let function = if scalar == BOOL { "make_bools" } else { "make_bytes" };
        if count == 1 && scalar != BOOL {
            return format!("MAKE_{}", scalar.bytes);
        }
        self.maker(&format!("{function}(at, {});", scalar.bytes * count))
    }

    fn c_vector(&mut self, lane: &str, bytes: usize) -> String {
        let name = self.new_name("vector");
        writeln!(self.c, "typedef {lane} {name} __attribute__((vector_size({bytes}), aligned({bytes})));").unwrap();
        name
    }

    fn uniform_of(&mut self, scalar: Scalar) -> Type {
        let kind = match scalar {
            FLOAT16 => Kind::Float16,
            _ if scalar.bytes < 4 => Kind::Narrow,
            _ => Kind::Scalar,
        };
        let (ispc, maker) = (format!("uniform {}", scalar.ispc), self.scalars_maker(scalar, 1));
        Type { kind, ispc, c: scalar.c.into(), maker, bytes: scalar.bytes, is_varying: false }
    }

    /// A varying scalar as it lies in memory.
    fn varying_of(&mut self, scalar: Scalar) -> Type {
        let bytes = scalar.bytes * self.target.lanes;
        let (c, maker) = (self.c_vector(scalar.lane, bytes), self.scalars_maker(scalar, self.target.lanes));
        Type { kind: Kind::Varying, ispc: format!("varying {}", scalar.ispc), c, maker, bytes, is_varying: true }
    }

    pub fn uniform(&mut self) -> Type {
        let scalar = self.scalar();
        self.uniform_of(scalar)
    }

    pub fn float(&mut self) -> Type {
        let scalar = FLOATS[self.rng.usize(..FLOATS.len())];
        self.uniform_of(scalar)
    }

    pub fn varying(&mut self) -> Type {
        let scalar = self.scalar();
        if scalar != BOOL {
            return self.varying_of(scalar);
        }
        let Target { lanes, mask_bytes, .. } = *self.target;
        let lane = INTEGERS[mask_bytes.ilog2() as usize];
        let maker = self.maker(&format!("make_mask(at, {lanes}, {mask_bytes});"));
        Type { kind: Kind::Mask(lane.ispc), ispc: "varying bool".into(), maker, ..self.varying_of(lane) }
    }

    /// Gives it as an argument, and its spelling in C as a member.
    fn short_vector_and_member(&mut self) -> (Type, String) {
        let (element, length) = (self.element(), [1usize, 2, 2, 3, 3, 4, 4, 8][self.rng.usize(..8)]);
        let bytes = element.bytes * length.next_power_of_two().max(self.target.least_length);
        let (c, maker) = (self.c_vector(element.lane, bytes), self.scalars_maker(element, length));
        let member = format!("struct __attribute__((aligned({bytes}))) {{ {} v[{length}]; }}", element.c);
        let ispc = format!("uniform {}<{length}>", element.ispc);
        (Type { kind: Kind::ShortVector, ispc, c, maker, bytes, is_varying: false }, member)
    }

    pub fn short_vector(&mut self) -> Type {
        self.short_vector_and_member().0
    }

    pub fn varying_short_vector(&mut self) -> Type {
        let (element, length) = (self.element(), self.rng.usize(1..4));
        let lanes = self.varying_of(element);
        let (name, maker) = (self.new_name("Lanes"), self.scalars_maker(element, length * self.target.lanes));
        writeln!(self.c, "typedef struct {{ {} v[{length}]; }} {name};", lanes.c).unwrap();
        let ispc = format!("varying {}<{length}>", element.ispc);
        Type { kind: Kind::VaryingStruct, ispc, c: name, maker, bytes: lanes.bytes * length, is_varying: true }
    }

    fn member(&mut self, allows_varying: bool, repeated: Option<Scalar>) -> Type {
        let is_varying = allows_varying && self.rng.usize(..4) > 0;
        let scalar = repeated.unwrap_or_else(|| self.scalar());
        match self.rng.usize(..10) {
            _ if is_varying => self.varying_of(scalar),
            0 if repeated.is_none() => {
                let (vector, c) = self.short_vector_and_member();
                Type { c, ..vector }
            }
            1 | 2 if !self.structs.is_empty() => self.structs[self.rng.usize(..self.structs.len())].clone(),
            _ => self.uniform_of(scalar),
        }
    }

    /// Most are small, as those have the most rules. C takes a struct with no varying part from the header.
    pub fn structure(&mut self, allows_varying: bool) -> Type {
        if !allows_varying && self.structs.len() > 8 && self.rng.bool() {
            return self.structs[self.rng.usize(..self.structs.len())].clone();
        }
        let name = self.new_name("S");
        let repeated = (self.rng.usize(..3) == 0).then(|| self.element());
        let (mut ispc, mut c, mut statements) = (String::new(), String::new(), String::new());
        let (mut bytes, mut has_varying, mut all_varying) = (0, false, true);
        for position in 0..[1, 1, 2, 2, 2, 3, 4, 6][self.rng.usize(..8)] {
            let member = self.member(allows_varying, repeated);
            let length = if self.rng.usize(..5) == 0 { self.rng.usize(1..5) } else { 0 };
            // Padding before a member, and after the last, is less than its size.
            let most_bytes = 3 * member.bytes * length.max(1);
            if position > 0 && bytes + most_bytes > MOST_BYTES / 2 {
                break;
            }
            let length = if most_bytes > MOST_BYTES / 2 { 0 } else { length };
            bytes += if position == 0 { member.bytes * length.max(1) * 2 } else { most_bytes };
            has_varying |= member.is_varying;
            all_varying &= member.is_varying;
            let declarator = if length == 0 { format!("m{position}") } else { format!("m{position}[{length}]") };
            write!(ispc, "{} {declarator}; ", member.ispc).unwrap();
            write!(c, "{} {declarator}; ", member.c).unwrap();
            for index in 0..length.max(1) {
                let place = if length == 0 { format!("m{position}") } else { format!("m{position}[{index}]") };
                write!(statements, "{}(at + offsetof(T{name}, {place})); ", member.maker).unwrap();
            }
        }
        let align = (self.rng.usize(..10) == 0).then(|| 16usize << self.rng.usize(..4));
        let attribute = align.map_or(String::new(), |align| format!("__attribute__((aligned({align})))"));
        writeln!(self.ispc, "struct {name} {{ {ispc}}} {attribute};").unwrap();
        if has_varying {
            writeln!(self.c, "typedef struct {attribute} {{ {c}}} T{name};").unwrap();
        } else {
            writeln!(self.ispc, "export {{ {name} }};").unwrap();
            writeln!(self.c, "typedef struct {name} T{name};").unwrap();
        }
        let is_varying = all_varying && self.rng.bool();
        let ty = Type {
            kind: if has_varying { Kind::VaryingStruct } else { Kind::Struct },
            ispc: format!("{} {name}", if is_varying { "varying" } else { "uniform" }),
            c: format!("T{name}"),
            maker: self.maker(&statements),
            bytes: bytes.next_multiple_of(align.unwrap_or(1)),
            is_varying,
        };
        if !has_varying && ty.bytes <= MOST_BYTES / 8 {
            self.structs.push(ty.clone());
        }
        ty
    }
}
