//! Many signatures in one ISPC file and one C file, so that each costs little.

use crate::signature::{MOST_PARAMS, Signature};
use crate::types::{Convention, MOST_BYTES, Target, Types};
use fastrand::Rng;
use lanelift::{Compiler, Optimization};

const ISPC_PRELUDE: &str = "
extern uniform int8 sent[BUFFER], seen[BUFFER];
extern uniform uint64 lanes_seen;
extern uniform int lane_off;
static uniform float sink = 1;
static noinline unmasked void use_all_registers() {
    float a[16];
    for (uniform int i = 0; i < 16; i++) a[i] = programIndex + i * sink;
    for (uniform int round = 0; round < lane_off; round++)
        for (uniform int i = 0; i < 16; i++) a[i] = a[i] * a[(i + 1) % 16] + sink;
    sink = reduce_min(a[0]) > 0;
}
";

pub struct Batch {
    pub compiler: Compiler,
    pub ispc: String,
    pub c_flags: String,
    pub c: String,
}

impl Batch {
    pub fn new(seed: u64, size: usize, target: &'static Target, convention: Convention, with_float16: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let ours: lanelift::Target = target.name.parse().unwrap();
        let ours = match convention {
            Convention::SystemV | Convention::Aapcs => ours,
            Convention::Windows | Convention::Vectorcall => ours.with_os("windows").unwrap(),
            Convention::AppleArm => ours.with_os("macos").unwrap(),
        };
        let compiler = Compiler::new()
            .target(ours)
            .optimization(if rng.usize(..3) == 0 { Optimization::None } else { Optimization::Speed })
            .function_sections(rng.bool())
            .internal_exports(false)
            .verify(rng.usize(..8) == 0)
            .vectorcall(convention == Convention::Vectorcall);
        let c_level = if rng.bool() { "-O0" } else { "-O1" };
        let c_flags =
            format!("{c_level} {} -Wno-psabi -fno-strict-aliasing -Werror=incompatible-pointer-types", target.c_flag);

        let buffer = format!("#define BUFFER {}\n", (MOST_PARAMS + 1) * MOST_BYTES);
        let mut types = Types::new(rng, target, with_float16);
        let mut signatures = Vec::new();
        while signatures.len() < size {
            let signature = Signature::new(signatures.len(), &mut types, target, convention);
            if convention != Convention::Vectorcall || is_vectorcall(&compiler, &signature, &types) {
                signatures.push(signature);
            }
        }
        let mut ispc = format!("{buffer}{ISPC_PRELUDE}{}", types.ispc);
        ispc.extend(signatures.iter().map(Signature::ispc));
        let mut c = format!("{buffer}#define SLOT {MOST_BYTES}\n#define LANES {}\n", target.lanes);
        c += include_str!("driver.c");
        c += &types.c;
        c.extend(signatures.iter().map(Signature::c));
        let tests: String = (0..size).map(|number| format!("test{number}, ")).collect();
        c += &format!("int main(void) {{ static Test *const tests[] = {{ {tests}}}; return run(tests, {size}); }}\n");
        Self { compiler, ispc, c_flags, c }
    }
}

/// Whether the compiler accepts a signature for `__vectorcall`. It may refuse one only for the documented reasons.
fn is_vectorcall(compiler: &Compiler, signature: &Signature, types: &Types) -> bool {
    let source = format!("{}{}", types.ispc, signature.vectorcall_probe());
    let Err(error) = compiler.clif(source.as_str()) else { return true };
    let error = error.to_string();
    assert!(error.contains("may not agree") || error.contains("fills one vector register"), "{error}");
    false
}
