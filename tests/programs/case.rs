//! All that a seed chooses: a program, a target and the compiler's options.

use crate::generate::{self, Dialect};
use crate::oracle;
use crate::print::{self, joined};
use crate::program::{ARRAYS, Program};
use fastrand::Rng;
use lanelift::{Compiler, Optimization, Target};

#[derive(Clone)]
pub struct Case {
    pub program: Program,
    pub target: Target,
    pub optimizes: bool,
    gangs_at_once: Option<u32>,
    regroups: bool,
    wide_addresses: bool,
    disabled_pass: Option<&'static str>,
    verifies: bool,
}

impl Case {
    pub fn new(seed: u64, targets: &[Target], dialect: Dialect) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut program_random = random.fork();
        let target = targets[random.usize(..targets.len())];
        let gangs_at_once = (random.u8(..100) < 45).then(|| 1 << random.u32(..4));
        let regroups = gangs_at_once.is_some_and(|count| count == 1 || random.bool());
        let optimizes = gangs_at_once.is_some() || random.u8(..100) >= 15;
        let passes: Vec<&str> =
            Compiler::passes().filter(|&(_, is_optional)| is_optional).map(|(name, _)| name).collect();
        let disables_pass = optimizes && dialect == Dialect::Lanelift && random.u8(..100) < 30;
        Self {
            program: generate::program(&mut program_random, dialect, gangs_at_once.is_some()),
            target,
            optimizes,
            gangs_at_once,
            regroups,
            wide_addresses: random.u8(..100) < 25,
            disabled_pass: if disables_pass { random.choice(passes) } else { None },
            verifies: seed.is_multiple_of(16),
        }
    }

    pub fn compiler(&self) -> Compiler {
        let compiler = Compiler::new()
            .target(self.target)
            .optimization(if self.optimizes { Optimization::Speed } else { Optimization::None })
            .wrap_signed_int(self.program.wraps)
            .wide_addresses(self.wide_addresses)
            .gangs_at_once(self.gangs_at_once)
            .regroup_lanes(self.regroups.then_some(true))
            .fma(false)
            .remarks(false)
            .verify(self.verifies);
        match self.disabled_pass {
            Some(pass) => compiler.disable_pass(pass),
            None => compiler,
        }
    }

    /// The options but for the target, as flags of the command.
    pub fn flags(&self) -> String {
        let mut flags = format!("{} --opt=disable-fma", if self.optimizes { "-O2" } else { "-O0" });
        if self.program.wraps {
            flags += " --wrap-signed-int";
        }
        if self.wide_addresses {
            flags += " --addressing=64";
        }
        if let Some(count) = self.gangs_at_once {
            flags += &format!(" --gangs-at-once={count}");
        }
        if self.regroups {
            flags += " --regroup-lanes=always";
        }
        if let Some(pass) = self.disabled_pass {
            flags += &format!(" --disable-pass={pass}");
        }
        flags
    }

    /// What the arrays must hold after the call.
    pub fn expected(&self) -> Option<[Vec<u8>; ARRAYS]> {
        oracle::run(&self.program, self.target.lanes())
    }

    /// The kernel's arguments after its arrays.
    pub fn scalar_arguments(&self) -> String {
        let Program { count, bias, wide_bias, argument, .. } = self.program;
        format!("{count}, {bias}, {wide_bias}, {argument}")
    }

    pub fn filetest(&self) -> String {
        let program = &self.program;
        let expected = self.expected().expect("only a program with a meaning can fail");
        let arrays = joined(0..ARRAYS, ",\n//     ", |array| {
            let ty = program.element(array);
            let cells = |bytes: &[u8]| {
                joined(bytes.chunks(ty.bytes()).map(|cell| ty.read(cell)), " ", |bits| {
                    if ty.is_float() && ty.float(bits).is_nan() { "_".into() } else { bits.to_string() }
                })
            };
            let before = program.contents(array);
            let is_changed = program.memory_of[array] == array && expected[array] != before;
            let after = if is_changed { format!(" => [{}]", cells(&expected[array])) } else { String::new() };
            format!("u{}[{}]{after}", ty.bits(), cells(&before))
        });
        let head = format!("// flags: {}\n// targets: {}", self.flags(), self.target);
        let call = format!("// run: run({arrays},\n//     {})", self.scalar_arguments());
        format!("{head}\n{call}\n{}", print::source_for_distinct_arrays(program))
    }
}
