//! One random signature, with the ISPC and the C that call it in every way.
//!
//! A caller takes its arguments from `sent`, and the callee stores them in `seen`. The result goes the same way.
//! `driver.c` fills the one, and compares the other with it.

use crate::types::{Convention, Kind, MOST_BYTES, Target, Type, Types};
use std::fmt::Write;

pub const MOST_PARAMS: usize = 16;
/// The arguments that System V and Arm pass in vector registers.
const VECTOR_REGISTERS: usize = 8;

/// How a pointer to a C function gets to ISPC.
#[derive(Clone, Copy)]
enum Route {
    Argument,
    Member,
    Global,
    Cast,
}

pub struct Signature {
    number: usize,
    params: Vec<Type>,
    result: Option<Type>,
    route: Route,
    is_unmasked: bool,
    /// Whether the ISPC functions use every register.
    is_busy: bool,
    target: &'static Target,
    convention: Convention,
}

fn random_type(types: &mut Types, variety: usize) -> Type {
    match types.rng.usize(..variety) {
        0 => types.float(),
        1..4 => types.uniform(),
        4..8 => types.structure(false),
        8 => types.short_vector(),
        9..13 => types.varying(),
        13 | 14 => types.structure(true),
        _ => types.varying_short_vector(),
    }
}

/// An expression for the ISPC value at a position of a buffer.
fn ispc_place(ty: &Type, buffer: &str, position: usize) -> String {
    let stored = if let Kind::Mask(lane) = ty.kind { &format!("varying {lane}") } else { &ty.ispc };
    format!("*({stored} *uniform)({buffer} + {})", position * MOST_BYTES)
}

fn ispc_load(ty: &Type, position: usize) -> String {
    ispc_place(ty, "sent", position) + if matches!(ty.kind, Kind::Mask(_)) { " != 0" } else { "" }
}

fn ispc_store(ty: &Type, position: usize, value: &str) -> String {
    let conversion = if matches!(ty.kind, Kind::Mask(_)) { " ? -1 : 0" } else { "" };
    format!("{} = {value}{conversion}; ", ispc_place(ty, "seen", position))
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

impl Signature {
    pub fn new(number: usize, types: &mut Types, target: &'static Target, convention: Convention) -> Self {
        let variety = [4, 8, 8, 9, 13, 16, 16][types.rng.usize(..7)];
        let most_params = [3, 8, MOST_PARAMS][types.rng.usize(..3)];
        let params = (0..types.rng.usize(..=most_params)).map(|_| random_type(types, variety)).collect();
        let result = (types.rng.usize(..8) > 0).then(|| random_type(types, variety));
        let rng = &mut types.rng;
        let route = [Route::Argument, Route::Member, Route::Global, Route::Cast][rng.usize(..4)];
        let mut signature = Self {
            number,
            params,
            result,
            route,
            is_unmasked: rng.bool(),
            is_busy: rng.usize(..4) == 0,
            target,
            convention,
        };
        if !signature.has_plain_values() {
            signature.route = Route::Cast;
        }
        signature
    }

    /// The parameters and the result, each with its position in the buffers.
    fn values(&self) -> impl Iterator<Item = (usize, &Type)> {
        self.params.iter().chain(&self.result).enumerate()
    }

    fn has_varying_parts(&self) -> bool {
        self.values().any(|(_, ty)| matches!(ty.kind, Kind::Varying | Kind::Mask(_) | Kind::VaryingStruct))
    }

    /// Whether the header spells each type as this file does.
    fn has_plain_values(&self) -> bool {
        !self.has_varying_parts() && self.values().all(|(_, ty)| ty.kind != Kind::ShortVector)
    }

    fn is_export(&self) -> bool {
        let floats = self.params.iter().filter(|ty| ["float", "double", "_Float16"].contains(&&*ty.c));
        let has_late_float16 = floats.skip(VECTOR_REGISTERS).any(|ty| ty.kind == Kind::Float16);
        let is_refused = self.convention == Convention::AppleArm && has_late_float16;
        !is_refused && !self.has_varying_parts() && self.params.iter().all(|ty| ty.kind != Kind::ShortVector)
    }

    /// Whether ISPC can call C through a pointer. Varying values must be sure to have a register each.
    fn takes_callbacks(&self) -> bool {
        let is_register = |ty: &Type| ty.kind == Kind::Varying && (8..=self.target.register_bytes).contains(&ty.bytes);
        let per_struct = if self.convention.is_arm() { 4 } else { 2 };
        let most_registers: usize = self.params.iter().map(|ty| if ty.is_varying { 1 } else { per_struct }).sum();
        let mut varying = self.values().map(|(_, ty)| ty).filter(|ty| ty.is_varying);
        match self.convention {
            Convention::SystemV | Convention::Aapcs | Convention::AppleArm => {
                varying.all(|ty| is_register(ty) && most_registers <= VECTOR_REGISTERS)
            }
            Convention::Windows => varying.next().is_none(),
            Convention::Vectorcall => false,
        }
    }

    /// Whether C can call ISPC through a pointer.
    fn gives_callbacks(&self) -> bool {
        self.takes_callbacks() && (self.is_unmasked || self.values().all(|(_, ty)| !ty.is_varying))
    }

    /// The result's type, and the list of parameters.
    fn ispc_prototype(&self) -> (&str, String) {
        let params = list(self.params.iter().enumerate().map(|(at, ty)| format!("{} a{at}", ty.ispc)));
        (self.result.as_ref().map_or("void", |ty| &ty.ispc), params)
    }

    /// The least source in which the compiler must place the values of a `__vectorcall` function.
    pub fn vectorcall_probe(&self) -> String {
        let (result, params) = self.ispc_prototype();
        let export = if self.is_export() { format!("export {result} g({params}) {{}}") } else { String::new() };
        format!("extern \"C\" __vectorcall {result} f({params}) {{}}\n{export}")
    }

    pub fn ispc(&self) -> String {
        let n = self.number;
        let (result, params) = self.ispc_prototype();
        let args = list(self.params.iter().enumerate().map(|(at, ty)| ispc_load(ty, at)));
        let mut body = String::from(if self.is_busy { "use_all_registers(); " } else { "" });
        body += "lanes_seen = lanemask(); ";
        body.extend(self.params.iter().enumerate().map(|(at, ty)| ispc_store(ty, at, &format!("a{at}"))));
        body.extend(self.result.iter().map(|ty| format!("return {};", ispc_load(ty, self.params.len()))));
        let call = |callee: &str| match &self.result {
            Some(ty) => ispc_store(ty, self.params.len(), &format!("{callee}({args})")),
            None => format!("{callee}({args}); "),
        };

        let extern_c =
            if self.convention == Convention::Vectorcall { "extern \"C\" __vectorcall" } else { "extern \"C\"" };
        let linkage = if self.is_export() { "export" } else { extern_c };
        let mut text = format!(
            "{extern_c} {result} c{n}({params});\n\
             {linkage} {result} ispc{n}({params}) {{ {body} }}\n\
             export void call{n}() {{ {} }}\n",
            call(&format!("c{n}"))
        );
        if self.convention == Convention::Vectorcall {
            return text;
        }
        let unmasked = if self.is_unmasked { "unmasked " } else { "" };
        let (parameter, callee) = match self.route {
            Route::Argument => (format!("uniform F{n} f"), "f".into()),
            Route::Member => (format!("uniform Holder{n} *uniform holder"), "holder->f".into()),
            Route::Global => (String::new(), format!("pointer{n}")),
            Route::Cast => ("void *uniform f".into(), format!("((uniform F{n})f)")),
        };
        let condition = if self.has_varying_parts() { "true" } else { "programIndex != lane_off" };
        write!(
            text,
            "typedef {unmasked}{result} (*F{n})({params});\n\
             struct Holder{n} {{ int before; F{n} f; }};\n\
             uniform F{n} pointer{n};\n\
             static {unmasked}{result} own{n}({params}) {{ {body} }}\n\
             export void *uniform address{n}() {{ return (void *uniform)own{n}; }}\n\
             export void through{n}({parameter}) {{ if ({condition}) {{ {} }} }}\n",
            call(&callee)
        )
        .unwrap();
        text
    }

    /// A type as a parameter or a result in C. `driver.c` says where a compiler departs from the convention.
    fn c_passed(&self, ty: &Type, is_result: bool) -> String {
        let is_vector = matches!(ty.kind, Kind::Varying | Kind::Mask(_) | Kind::ShortVector);
        let is_wide = ty.bytes > self.target.register_bytes;
        let needs_struct = match self.convention {
            Convention::SystemV => is_wide && is_result,
            Convention::Windows | Convention::Vectorcall => is_wide || ty.bytes < 16,
            Convention::Aapcs | Convention::AppleArm => ty.bytes < 8 && is_result,
        };
        if is_vector && needs_struct { format!("IN_STRUCT_FOR_CLANG({})", ty.c) } else { ty.c.clone() }
    }

    /// Whether GCC for Windows would pass a value otherwise than Microsoft's compiler or Clang.
    fn is_beyond_mingw(&self) -> bool {
        let is_wide_register = |ty: &Type| {
            let is_vector = matches!(ty.kind, Kind::Varying | Kind::Mask(_) | Kind::ShortVector);
            is_vector && (32..=self.target.register_bytes).contains(&ty.bytes)
        };
        self.values().any(|(_, ty)| ty.kind == Kind::Float16) || self.result.iter().any(is_wide_register)
    }

    /// Defines `test`, followed by the signature's number.
    pub fn c(&self) -> String {
        let n = self.number;
        let mut text = String::new();
        let (mut makers, mut body) = (String::new(), String::new());
        for (at, ty) in self.values() {
            writeln!(text, "typedef {} A{n}_{at};", self.c_passed(ty, at == self.params.len())).unwrap();
            write!(makers, "{}({at} * SLOT); ", ty.maker).unwrap();
        }
        for (at, ty) in self.params.iter().enumerate() {
            write!(body, "{}({at}, a{at}); ", if ty.kind == Kind::Narrow { "SEE_NARROW" } else { "SEE" }).unwrap();
        }
        let sent = |at: usize| format!("SENT(A{n}_{at}, {at})");
        let last = self.params.len();
        let result = if self.result.is_some() { format!("A{n}_{last}") } else { "void".into() };
        body.extend(self.result.iter().map(|_| format!("return {};", sent(last))));
        let params = if last == 0 { "void".into() } else { list((0..last).map(|at| format!("A{n}_{at} a{at}"))) };
        let args = list((0..last).map(sent));
        let call = |callee: &str| match self.result.as_ref().map(|ty| ty.kind) {
            Some(Kind::Narrow) => format!("{{ {result} r = {callee}({args}); SEE_NARROW({last}, r); }}"),
            Some(_) => format!("{{ __auto_type r = {callee}({args}); SEE({last}, r); }}"),
            None => format!("{callee}({args});"),
        };

        let convention = if self.convention == Convention::Vectorcall { "__vectorcall " } else { "" };
        writeln!(text, "{result} {convention}c{n}({params}) {{ {body} }}").unwrap();
        if !self.is_export() {
            writeln!(text, "{result} {convention}ispc{n}({params});").unwrap();
        }
        let mut calls = format!("{} check(\"C calls ISPC\", ALL_LANES);\n", call(&format!("ispc{n}")));
        writeln!(calls, "call{n}(); check(\"ISPC calls C\", 0);").unwrap();
        if self.convention != Convention::Vectorcall {
            writeln!(text, "typedef {result} (*F{n})({params});\nextern F{n} pointer{n};").unwrap();
            calls += &self.c_pointer_calls(&call(&format!("((F{n})address{n}())")));
        }
        writeln!(text, "static void test{n}(void) {{\nbegin({n}, {}); {makers}\n{calls}}}", last + 1).unwrap();
        if self.is_beyond_mingw() {
            // Without a definition of the C function, the ISPC object would not link.
            return format!("#ifdef MINGW_GCC\nvoid c{n}(void) {{}}\n#define test{n} 0\n#else\n{text}#endif\n");
        }
        text
    }

    fn c_pointer_calls(&self, call_from_c: &str) -> String {
        let n = self.number;
        let through = |function: &str| match self.route {
            Route::Argument => format!("through{n}({function});"),
            Route::Member => format!("{{ struct Holder{n} holder = {{0, {function}}}; through{n}(&holder); }}"),
            Route::Global => format!("pointer{n} = {function}; through{n}();"),
            Route::Cast => format!("through{n}((void *){function});"),
        };
        let lanes = if self.is_unmasked || self.has_varying_parts() { "ALL_LANES" } else { "SOME_LANES" };
        let mut calls = through(&format!("(F{n})address{n}()"));
        writeln!(calls, " check(\"ISPC calls ISPC through a pointer\", {lanes});").unwrap();
        if self.gives_callbacks() {
            writeln!(calls, "{call_from_c} check(\"C calls ISPC through a pointer\", ALL_LANES);").unwrap();
        }
        if self.takes_callbacks() {
            writeln!(calls, "{} check(\"ISPC calls C through a pointer\", 0);", through(&format!("c{n}"))).unwrap();
        }
        calls
    }
}
