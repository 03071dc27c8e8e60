//! Random programs of uniform short vectors, struct copies, `switch`es, short `foreach`es, `cif` and `assume`.
//!
//! Each is compiled twice. In the reference, which is not optimised, macros make the variables varying and the
//! statements plain, so it takes none of the paths that those constructs have to themselves.

use crate::Result;
use fastrand::Rng;
use lanelift::{Compiler, Optimization, Target};

const TESTED: &str = "
    #define Q uniform
    #define EACH(count) foreach (k = 0 ... count)
    #define ONE(x) x
    #define CIF cif
    #define ASSUME(condition) assume(condition)";
const REFERENCE: &str = "
    #define Q varying
    #define EACH(count) for (uniform int k = 0; k < count; ++k)
    #define ONE(x) extract(x, 0)
    #define CIF if
    #define ASSUME(condition)";

const INPUTS: usize = 64;
const OUTPUTS: usize = 512;
const ROWS: usize = 12;
const ELEMENTS: [&str; 9] = ["int8", "uint8", "int16", "uint16", "int", "uint", "int64", "float", "double"];

struct Generator {
    random: Rng,
    input: [i32; INPUTS],
    /// The type and the number of the elements of `V`, the program's short vector.
    element: &'static str,
    length: usize,
    /// The paths to the scalars of `S`, the program's struct, whose member `v` is a `V`.
    scalars: Vec<String>,
}

impl Generator {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let input = std::array::from_fn(|_| random.i32(-3..14));
        let element = ELEMENTS[random.usize(..ELEMENTS.len())];
        let length = if random.bool() { random.usize(2..10) } else { 2 << random.u32(..2) };
        Self { random, input, element, length, scalars: Vec::new() }
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.random.usize(..choices.len())]
    }

    fn number(&mut self) -> String {
        format!("src[{}]", self.random.usize(..INPUTS))
    }

    fn record(&mut self) -> String {
        match self.random.u32(..4) {
            0 => format!("pool[{} & 1]", self.number()),
            local => format!("s{}", local - 1),
        }
    }

    fn member(&mut self) -> String {
        let position = self.random.usize(..self.scalars.len());
        let record = self.record();
        format!("{record}.{}", self.scalars[position])
    }

    fn vector_variable(&mut self) -> String {
        match self.random.u32(..4) {
            0 => format!("{}.v", self.record()),
            local => format!("v{}", local - 1),
        }
    }

    fn vector(&mut self, depth: u32) -> String {
        if depth == 0 {
            return self.vector_variable();
        }
        let (a, b) = (self.vector(depth - 1), self.vector(depth - 1));
        let element = self.element;
        let has_integers = element.contains("int");
        match self.random.u32(..10) {
            0 => format!("({a} {} {b} ? {a} : -{b})", self.pick(&["<", "==", ">="])),
            1 => format!("({} > 4 ? {a} : {b})", self.number()),
            2 => format!("({a} * ({element}){})", self.number()),
            3 => format!("scaled({a}, {b})"),
            4 if has_integers => format!("({a} {} (V)({b} & 7 | 1))", self.pick(&["/", "%", "<<", ">>"])),
            5 if has_integers => format!("(V)(({}<{}>){a} + 1)", self.pick(&ELEMENTS[..7]), self.length),
            6 => {
                let letters = &["x", "y", "z", "w"][..self.length.min(4)];
                let swizzle: String = (0..self.length).map(|_| self.pick(letters)).collect();
                format!("{a}.{swizzle}")
            }
            _ => format!("({a} {} {b})", self.pick(&["+", "-", "*"])),
        }
    }

    /// Elements for a `V` that are computed alike, from neighbouring inputs and the lanes of a variable.
    fn list(&mut self) -> String {
        let (first, variable) = (self.random.usize(..INPUTS - self.length), self.vector_variable());
        let template = self.pick(&["src[N]", "src[N] * 3 - src[K]", "words[N] + src[K]", "W[K]", "W[K] + W[0]"]);
        let mut order: Vec<usize> = (0..self.length).collect();
        if self.random.bool() {
            self.random.shuffle(&mut order);
        }
        let mut elements = Vec::new();
        for lane in order {
            let indexed = template.replace('N', &(first + lane).to_string()).replace('K', &lane.to_string());
            elements.push(indexed.replace('W', &variable));
        }
        elements.join(", ")
    }

    /// Neighbouring vectors that are computed alike, as the rows of a matrix are. They may overlap their operands.
    fn rows(&mut self) -> String {
        let letters = &["x", "y", "z", "w"][..self.length.min(4)];
        let swizzle: String = (0..self.length).map(|_| self.pick(letters)).collect();
        let (shuffled, last) = (format!("A[R].{swizzle}"), letters[letters.len() - 1]);
        let product = format!("A[R].x * B[0] + A[R].y * B[1] - A[R].{last} * B[2]");
        let terms = ["A[R]", "-A[R]", "B[R]", "B[3 - R]", "B[0]", "A[R].y", "v0", "R", &shuffled, &product, &product];
        let template = format!("({}) {} ({})", self.pick(&terms), self.pick(&["+", "-", "*"]), self.pick(&terms));
        let [to, a, b] = [0; 3].map(|_| match self.random.u32(..3) {
            0 => format!("(rows + ({} & 7))", self.number()),
            _ => format!("(rows + {})", self.random.usize(..=ROWS - 4)),
        });
        let (mut values, mut stores) = (String::new(), String::new());
        let waits_to_store = self.random.bool();
        for row in 0..self.random.usize(2..5) {
            let value = template.replace('A', &a).replace('B', &b).replace('R', &row.to_string());
            values += &format!("Q V r{row} = {value}; ");
            *(if waits_to_store { &mut stores } else { &mut values }) += &format!("{to}[{row}] = r{row}; ");
        }
        format!("{{ {values}{stores}}}")
    }

    fn statements(&mut self, count: usize, depth: u32) -> String {
        (0..count).map(|_| self.statement(depth) + "\n").collect()
    }

    fn statement(&mut self, depth: u32) -> String {
        match self.random.u32(..if depth == 0 { 13 } else { 16 }) {
            0 | 1 => format!("{} {} {};", self.vector_variable(), self.pick(&["=", "+="]), self.vector(2)),
            2 => format!("{}[{}] = {};", self.vector_variable(), self.random.usize(..self.length), self.number()),
            3 | 4 => format!("{} = {};", self.record(), self.record()),
            5 => format!("{} = changed({});", self.record(), self.record()),
            6 => format!("{} {} {};", self.member(), self.pick(&["=", "+="]), self.number()),
            7 => self.foreach(),
            8 | 9 => format!("{{ Q V listed = {{{}}}; {} += listed; }}", self.list(), self.vector_variable()),
            10..=12 => self.rows(),
            13 => {
                format!("if ({} & 1) {{ {} }} else {{ {} }}", self.number(), self.statements(2, 0), self.statement(0))
            }
            14 => format!("for (uniform int i = 0; i < {} % 3; ++i) {{ {} }}", self.number(), self.statements(3, 0)),
            _ => self.switch(),
        }
    }

    fn switch(&mut self) -> String {
        let mut cases = String::new();
        for value in -2..12 {
            if self.random.u32(..4) > 0 {
                let (member, end) = (self.member(), self.pick(&["break;", "break;", ""]));
                cases += &format!("case {value}: {member} += {}; {end}\n", value + 3);
            }
        }
        let default = if self.random.bool() { format!("default: {} = 1;", self.member()) } else { String::new() };
        let (ty, adjustment) =
            (self.pick(&["int", "int64", "uint8", "int8"]), self.pick(&["", " - 2", " % 11", " - src[0]"]));
        format!("switch ((Q {ty}){}{adjustment}) {{ {cases} {default} }}", self.number())
    }

    /// A loop whose length is a constant, or an input of which something true is assumed.
    fn foreach(&mut self) -> String {
        let position = self.random.usize(..INPUTS);
        let count = 4 * self.input[position];
        let promise = match self.random.u32(..4) {
            0 => format!("count % {} == 0", if count % 8 == 0 { 8 } else { 4 }),
            1 => format!("count >= {}", count - self.random.i32(0..2)),
            2 => format!("count < {}", count + self.random.i32(1..3)),
            _ => format!("(count & 3) == 0 && count > {}", count - 1),
        };
        let length = if self.random.bool() { "count".into() } else { self.random.u32(1..20).to_string() };
        let threshold = self.random.i32(-5..8);
        let guard = if self.random.bool() { format!("CIF (src[k] > {threshold})") } else { String::new() };
        let inner_loop = self.pick(&["", "for (uniform int j = 0; j < 2; ++j) word = word * 5 + src[k + j];"]);
        format!(
            "{{ uniform int count = 4 * src[{position}]; ASSUME({promise});
               EACH({length}) {{ {guard} {{
                   int word = words[k] * 3; {inner_loop}
                   bytes[k] += src[k] + count / 8; words[k] = ONE(word) + bytes[k];
               }} }} }}"
        )
    }

    fn members(&mut self) -> String {
        let mut members = vec![String::from("V v;")];
        for number in 0..self.random.usize(1..6) {
            let (element, length) = (self.pick(&ELEMENTS), self.random.usize(1..4));
            members.push(format!("{element} m{number}[{length}];"));
            self.scalars.extend((0..length).map(|index| format!("m{number}[{index}]")));
        }
        self.random.shuffle(&mut members);
        members.join(" ")
    }

    fn program(&mut self) -> String {
        let members = self.members();
        let mut paths = self.scalars.clone();
        paths.extend((0..self.length).map(|index| format!("v[{index}]")));
        let (mut start, mut end) = (String::new(), String::new());
        for path in &paths {
            start += &format!("pool[0].{path} = {}; pool[1].{path} = {};\n", self.number(), self.number());
            end += &format!("OUT(pool[0].{path}); OUT(pool[1].{path});\n");
        }
        let (element, length, changed) = (self.element, self.length, self.scalars[0].clone());
        let (inlining, body) = (self.pick(&["inline", "noinline"]), self.statements(8, 1));
        format!(
            "
            #define OUT(x) *out++ = extract((varying double)(x), 0)
            typedef {element}<{length}> V;
            struct S {{ {members} }};
            static Q S pool[2];
            static Q V rows[{ROWS}];
            static uniform uint8 bytes[{INPUTS}];
            static uniform int words[{INPUTS}];
            static {inlining} Q V scaled(Q V a, Q V b) {{ a += b; return a * b.y; }}
            static {inlining} Q S changed(Q S s) {{ s.{changed} += 1; return s; }}
            export void run(const uniform int src[], uniform double *uniform out) {{
                {start}
                Q S s0 = pool[0], s1 = pool[1], s2 = s0;
                Q V v0 = s0.v, v1 = {{src[0], src[1]}}, v2 = ({element})src[2];
                for (uniform int i = 0; i < {ROWS} * {length}; ++i)
                    rows[i / {length}][i % {length}] = src[i % {INPUTS}];
                {body}
                for (uniform int i = 0; i < {ROWS} * {length}; ++i)
                    OUT(rows[i / {length}][i % {length}]);
                {end}
                pool[0] = s0; pool[1] = s1;
                {end}
                pool[0] = s2; pool[1].v = v0 + v1 + v2;
                {end}
                for (uniform int i = 0; i < {INPUTS}; ++i) {{ OUT(bytes[i]); OUT(words[i]); }}
            }}"
        )
    }
}

fn results(compiler: Compiler, macros: &str, program: &str, input: &[i32; INPUTS]) -> Result<Vec<String>> {
    let module = compiler.verify(true).fma(false).wrap_signed_int(true).jit(format!("{macros}{program}"))?;
    let mut output = [0.0; OUTPUTS];
    // SAFETY: no program reads or writes more numbers than these arrays have.
    unsafe { module.kernel::<fn(*const i32, *mut f64)>("run")?.call(input.as_ptr(), output.as_mut_ptr()) };
    // As text, all NaNs are equal.
    Ok(output.iter().map(f64::to_string).collect())
}

const TARGETS: [&str; 4] = if cfg!(target_arch = "aarch64") {
    ["neon-i32x4", "neon-i32x8", "neon-i16x8", "neon-i8x16"]
} else {
    ["host", "host-x2", "sse2-i32x4", "sse4-i8x16"]
};

/// `LANELIFT_SEEDS=first..end` asks for a longer run.
#[test]
fn uniform_code_agrees_with_its_varying_form() -> Result {
    for seed in crate::seeds(16) {
        let mut generator = Generator::new(seed);
        let program = generator.program();
        let target: Target = generator.pick(&TARGETS).parse()?;
        let reference = Compiler::new().target(crate::baseline("i32x4")).optimization(Optimization::None);
        let expected = results(reference, REFERENCE, &program, &generator.input)?;
        let found = results(Compiler::new().target(target), TESTED, &program, &generator.input)?;
        assert!(found == expected, "seed {seed} on {target}, with {:?}:{TESTED}{program}", generator.input);
    }
    Ok(())
}
