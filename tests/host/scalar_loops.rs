//! Random loops whose pointers overlap in every way, compared with the same source at `-O0`.
//!
//! They are what the passes on loops and on scalar code look for: fields behind pointers, rows of neighbouring
//! stores, tests that do not change, short counted loops, records, and indices that repeat.

use fastrand::Rng;
use lanelift::{Compiler, Optimization};

const WORDS: usize = 256;

struct Generator {
    random: Rng,
    /// The element type.
    ty: &'static str,
}

impl Generator {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.random.usize(..choices.len())]
    }

    fn pointer(&mut self) -> &'static str {
        self.pick(&["a", "a", "b", "c", "other", "view->data"])
    }

    /// An element, for the lane `lane` of a row of alike statements.
    fn element(&mut self, lane: usize) -> String {
        let (pointer, offset) = (self.pointer(), self.random.usize(..3) + lane);
        match self.random.u8(..10) {
            0..=3 => format!("{pointer}[{offset}]"),
            4 => format!("{pointer}[{}]", 3 - lane),
            5 | 6 => format!("{pointer}[i + {offset}]"),
            7 => format!("{pointer}[4 * i + {offset}]"),
            8 => format!("{pointer}[40 - i + {offset}]"),
            _ => format!("{pointer}[(view->at & 31) + {offset}]"),
        }
    }

    fn value(&mut self, lane: usize, depth: u32) -> String {
        match self.random.u8(..if depth == 0 { 5 } else { 11 }) {
            0..=2 => self.element(lane),
            3 => format!("({})({})", self.ty, self.random.usize(..9) + lane),
            4 => self.pick(&["sum", "view->scale"]).into(),
            5 => format!("min({}, {})", self.value(lane, depth - 1), self.value(lane, depth - 1)),
            6 => format!("({} {} {})", self.value(lane, depth - 1), ["+", "-"][lane % 2], self.value(lane, depth - 1)),
            7 => format!("(-{})", self.value(lane, depth - 1)),
            _ => format!(
                "({} {} {})",
                self.value(lane, depth - 1),
                self.pick(&["+", "-", "*"]),
                self.value(lane, depth - 1)
            ),
        }
    }

    fn uniform_statement(&mut self, depth: u32) -> String {
        match self.random.u8(..if depth == 0 { 8 } else { 11 }) {
            0..=2 => format!("{} {} {};", self.element(0), self.pick(&["=", "+="]), self.value(0, 1)),
            3 | 4 => {
                let (lanes, start) = (self.random.usize(2..=4), self.random.clone());
                let lane = |lane: usize| {
                    self.random = start.clone();
                    format!("{} = {};", self.element(lane), self.value(lane, 2))
                };
                (0..lanes).map(lane).collect::<Vec<_>>().join(" ")
            }
            5 => format!("sum += {};", self.value(0, 1)),
            6 => self.pick(&["view->at += 3;", "view->scale += 1;", "view->data = c;"]).into(),
            7 => {
                format!("if ({} > 5 && flags < 6) {};", self.element(0), self.pick(&["break", "continue", "sum += 1"]))
            }
            8 => format!("if ({} > 2) {{ {} }}", self.element(0), self.uniform_statement(depth - 1)),
            _ => {
                let (bit, arms) = (1 << self.random.u8(..3), [(); 2].map(|()| self.uniform_statement(depth - 1)));
                format!("if (flags & {bit}) {{ {} }} else {{ {} }}", arms[0], arms[1])
            }
        }
    }

    /// Reads a record for each lane, and writes one.
    fn records(&mut self) -> String {
        let (to, from, [read, written]) = (self.pointer(), self.pointer(), [(); 2].map(|()| self.random.usize(2..=4)));
        let mut text = format!("{{ {ty} x[4]; uniform {ty} *uniform to = {to};", ty = self.ty);
        for field in 0..read {
            text += &format!(" x[{field}] = {from}[{read} * i + {field}];");
        }
        for field in 0..written {
            let other = self.pick(&["x[0]", "x[1]", "x[1]", "sum", "programIndex", "i", "(x[0] > 3 ? x[1] : sum)"]);
            text += &format!(" to[{written} * i + {field}] = x[{}] + {other};", self.random.usize(..read));
        }
        text + " }"
    }

    fn varying_statement(&mut self) -> String {
        if self.random.bool() {
            return self.records();
        }
        let index = self.pick(&["i", "i / 4", "i % 4", "i >> 3", "(i + 2) / 2", "i & 1", "(i + 5) % 8", "0", "2"]);
        let (to, from, factor) = (self.pointer(), self.pointer(), self.pick(&["view->scale", "b[1]", "other[0]"]));
        let stored = self.pick(&["i", "i", "2 * i", "40 - i"]);
        let test = self.pick(&["", "", "if (flags & 1)", "if (i % 3 == 0)"]);
        format!("{test} {to}[{stored}] = {from}[{index}] + {factor};")
    }

    fn any_loop(&mut self) -> String {
        let count = self.random.usize(1..4);
        if self.random.u8(..4) == 0 {
            let body: Vec<String> = (0..count).map(|_| self.varying_statement()).collect();
            return format!("foreach (i = {} ... n) {{ {} }}", self.pick(&["0", "0", "4", "flags"]), body.join(" "));
        }
        let head = self.pick(&[
            "uniform int i = 0; i < n; ++i",
            "uniform int i = 1; i <= n; i += 2",
            "uniform int i = n; i > 0; --i",
            "uniform int i = n; i >= flags; i -= 3",
            "uniform uint32 i = flags; i < (uniform uint32)n; ++i",
            "uniform int64 i = 0; i < n; ++i",
            "uniform int i = 0; i < 3; ++i",
        ]);
        format!("for ({head}) {{\n{}\n}}", (0..count).map(|_| self.uniform_statement(1)).collect::<Vec<_>>().join("\n"))
    }

    fn program(&mut self) -> String {
        let (ty, loops) = (self.ty, [self.any_loop(), self.any_loop()].join("\n"));
        format!(
            "struct View {{ {ty} scale; int at; {ty} *data; }};
            export void run(uniform {ty} memory[], uniform {ty} other[], uniform View *uniform view,
                            uniform int at_a, uniform int at_b, uniform int at_c, uniform int n, uniform int flags) {{
                uniform {ty} *uniform a = memory + at_a, *uniform b = memory + at_b, *uniform c = memory + at_c;
                uniform {ty} sum = 0;
                {loops}
                memory[0] = sum;
            }}"
        )
    }
}

#[repr(C)]
struct View {
    scale: u32,
    at: i32,
    data: *mut u32,
}

type Run = fn(*mut std::ffi::c_void, *mut std::ffi::c_void, *mut View, i32, i32, i32, i32, i32);

/// What a run leaves in memory. All NaNs count as one.
fn outcome(module: &lanelift::Module, is_float: bool, mut random: Rng) -> Vec<u32> {
    let number = |value: u32| if is_float { (value as f32).to_bits() } else { value };
    let mut memory: Vec<u32> = (0..2 * WORDS).map(|_| number(random.u32(..8))).collect();
    let base = memory.as_mut_ptr();
    let reach = [1, 4, 12, 100][random.usize(..4)];
    let [a, b, c, data] = [(); 4].map(|()| random.i32(..).rem_euclid(reach));
    let other = base.wrapping_add(if random.bool() { 0 } else { WORDS });
    let mut view = View { scale: number(2), at: random.i32(0..40), data: base.wrapping_add(data as usize) };
    let (n, flags) = (random.i32(0..30), random.i32(0..8));
    unsafe { module.kernel::<Run>("run").unwrap().call(base.cast(), other.cast(), &raw mut view, a, b, c, n, flags) };
    memory.extend([view.scale, view.at as u32]);
    memory.into_iter().map(|bits| if is_float && f32::from_bits(bits).is_nan() { u32::MAX } else { bits }).collect()
}

#[test]
fn optimised_loops_leave_the_same_bytes() {
    for seed in crate::seeds(60) {
        let is_float = seed % 2 == 0;
        let mut generator = Generator { random: Rng::with_seed(seed), ty: if is_float { "float" } else { "uint32" } };
        let source = generator.program();
        let compiler = Compiler::new().target(lanelift::Target::host()).fma(false).verify(true);
        let [plain, optimised] = [Optimization::None, Optimization::Speed].map(|level| {
            compiler
                .clone()
                .optimization(level)
                .jit(&source)
                .unwrap_or_else(|error| panic!("seed {seed}: {error}\n{source}"))
        });
        for _ in 0..40 {
            let inputs = generator.random.fork();
            let [expected, found] = [&plain, &optimised].map(|module| outcome(module, is_float, inputs.clone()));
            assert!(expected == found, "seed {seed} differs:\n{source}");
        }
    }
}
