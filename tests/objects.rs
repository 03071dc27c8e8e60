//! Objects, linked with C and run: calling conventions, unwinding, shared libraries, dispatch and line tables.
//!
//! `scripts/systems.sh` runs these for other systems and processors, through the variables in [`System`].

use object::{Object, ObjectSection, ObjectSymbol};
use std::fmt::Write;
use std::path::PathBuf;
use std::process::Command;

/// A folder to build in, and the tools for the system that is being tested.
struct System {
    folder: PathBuf,
    /// `LANELIFT_OS`: a name for `--target-os`.
    os: String,
    /// `LANELIFT_CC`: its C compiler.
    cc: String,
    /// `LANELIFT_RUNNER`: what runs its programs, such as `wine`.
    runner: String,
}

impl System {
    fn new(test: &str) -> Self {
        let setting = |name, default: &str| std::env::var(name).unwrap_or_else(|_| default.into());
        let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("objects").join(test);
        std::fs::create_dir_all(&folder).unwrap();
        let (os, cc) = (setting("LANELIFT_OS", std::env::consts::OS), setting("LANELIFT_CC", "cc"));
        Self { folder, os, cc, runner: setting("LANELIFT_RUNNER", "") }
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.folder.join(name), text).unwrap();
    }

    fn output(&self, mut command: Command) -> String {
        let output = command.current_dir(&self.folder).output().unwrap();
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(output.status.success(), "{command:?}: {}\n{stdout}{stderr}", output.status);
        stdout.replace('\r', "")
    }

    fn compile(&self, arguments: &str) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lanelift"));
        command.args(["--verify", "--woff", &format!("--target-os={}", self.os)]).args(arguments.split(' '));
        self.output(command);
    }

    fn cc(&self, arguments: &str) {
        let mut command = Command::new(&self.cc);
        command.args(["-O2", "-Wl,--fatal-warnings"]).args(arguments.split(' '));
        self.output(command);
    }

    /// Links `main.c` with these objects.
    fn program(&self, objects: &str) -> Command {
        self.cc(&format!("main.c {objects} -o main.exe"));
        let program = self.folder.join("main.exe");
        let mut words = self.runner.split_whitespace().map(PathBuf::from).chain([program]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(&self.folder);
        command
    }

    /// What that program prints.
    fn run(&self, objects: &str) -> String {
        self.output(self.program(objects))
    }
}

/// An ISPC type, its C type, and a value that fills it.
const TYPES: [(&str, &str, &str); 11] = [
    ("bool", "_Bool", "1"),
    ("int8", "int8_t", "-100"),
    ("uint8", "uint8_t", "200"),
    ("int16", "int16_t", "-30000"),
    ("uint16", "uint16_t", "60000"),
    ("int32", "int32_t", "-2000000000"),
    ("uint32", "uint32_t", "4000000000u"),
    ("int64", "int64_t", "-9000000000000000000"),
    ("uint64", "uint64_t", "18000000000000000000u"),
    ("float", "float", "0.5f"),
    ("double", "double", "1e-3"),
];

/// Uses every vector register and a frame of many pages.
const BUSY: &str = "
static noinline uniform float busy(uniform int n) {
    float a[16], large[900];
    for (uniform int i = 0; i < 900; i++) large[(i * n) % 900] = i;
    for (uniform int i = 0; i < 16; i++) a[i] = programIndex + i;
    for (uniform int round = 0; round < n; round++)
        for (uniform int i = 0; i < 16; i++) a[i] = a[i] * a[(i + 1) % 16] + large[round];
    return reduce_add(a[0]);
}
uniform float sink;
uniform int rounds = 7;
";

/// Gives numbers below a bound, the same on every run.
fn random_numbers() -> impl FnMut(usize) -> usize {
    let mut state = 1u64;
    move |bound| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    }
}

/// C calls an export, which passes its arguments on to C in reverse. The caller keeps values in every
/// register that a callee must preserve.
#[test]
fn random_signatures_agree_with_c() {
    let mut below = random_numbers();
    let (mut ispc, mut calls) = (BUSY.to_owned(), String::new());
    let mut c = "#include <stdint.h>\n#include <stdio.h>\nint right;\nvolatile double one = 1;\n".to_owned();
    const COUNT: usize = 60;
    for n in 0..COUNT {
        let types: Vec<_> =
            (0..=below(22)).map(|_| TYPES[if below(2) == 0 { 9 + below(2) } else { below(9) }]).collect();
        let list = |reversed: bool, separator, item: &dyn Fn(usize) -> String| {
            (0..types.len())
                .map(|at| item(if reversed { types.len() - 1 - at } else { at }))
                .collect::<Vec<_>>()
                .join(separator)
        };
        let value = |at: usize| format!("({})({} + {at})", types[at].1, types[at].2);
        let [ours, ours_reversed] =
            [false, true].map(|order| list(order, ", ", &|at| format!("uniform {} a{at}", types[at].0)));
        let [theirs, theirs_reversed] =
            [false, true].map(|order| list(order, ", ", &|at| format!("{} a{at}", types[at].1)));
        let (passed, checks) =
            (list(true, ", ", &|at| format!("a{at}")), list(false, " && ", &|at| format!("a{at} == {}", value(at))));
        let chosen = below(types.len());
        let (result, c_result, _) = types[chosen];
        writeln!(ispc, "extern \"C\" uniform {result} inner{n}({ours_reversed});").unwrap();
        writeln!(
            ispc,
            "export uniform {result} outer{n}({ours}) {{ sink = busy(rounds); return inner{n}({passed}); }}"
        )
        .unwrap();
        writeln!(c, "{c_result} inner{n}({theirs_reversed}) {{ right += {checks}; return a{chosen}; }}").unwrap();
        writeln!(c, "{c_result} outer{n}({theirs});").unwrap();
        writeln!(calls, "right += outer{n}({}) == {};", list(false, ", ", &value), value(chosen)).unwrap();
    }
    let kept = |item: &dyn Fn(usize) -> String| (0..10).map(item).collect::<String>();
    let (set, sum) =
        (kept(&|at| format!("double d{at} = one; long long i{at} = one;")), kept(&|at| format!(" + d{at} + i{at}")));
    writeln!(c, "int main() {{ {set}\n{calls} printf(\"%d %g\", right, one {sum}); }}").unwrap();

    let system = System::new("signatures");
    system.write("k.ispc", &ispc);
    system.write("main.c", &c);
    system.compile("k.ispc --target=sse2,avx2-i32x16 -o k.o");
    assert_eq!(system.run("k.o k_sse2.o k_avx2.o"), format!("{} 21", 2 * COUNT));
}

/// Types that ISPC and C spell alike, given `U` for `uniform`, and a vector type `V` of floats and `W` of integers.
/// `Padded` ends in four bytes of padding.
const VECTORCALL_TYPES: &str = "float double float double int8 int16 int int64 float16 \
    F1 F2 F3 D2 D4 Nested Five Mixed Odd Pair Padded V W V2 V4";
const VECTORCALL_STRUCTS: &str = "
    typedef struct { float a; } F1; typedef struct { float a, b; } F2; typedef struct { float a[3]; } F3;
    typedef struct { double a, b; } D2; typedef struct { double a[4]; } D4; typedef struct { F1 a; F2 b; } Nested;
    typedef struct { float a[5]; } Five; typedef struct { float a, b; double c; } Mixed;
    typedef struct { int8 a[3]; } Odd; typedef struct { float a; int b; } Pair;
    typedef struct { double a; float b; } Padded; typedef struct { V a; W b; } V2; typedef struct { V a[4]; } V4;
";

/// An ISPC function that passes its arguments on to C in reverse, that C function, and C's call of the first.
fn vectorcall_case(n: usize, types: &[&str], chosen: usize) -> [String; 3] {
    let is_vector = |ty: &str| ty.starts_with(['V', 'W']);
    let qualified = |ty: &str| format!("{} {ty}", if is_vector(ty) { "" } else { "U" });
    let list = |item: &dyn Fn(usize) -> String| (0..types.len()).map(item).collect::<Vec<_>>();
    let reversed = |items: &[String]| items.iter().rev().cloned().collect::<Vec<_>>().join(", ");
    let value = |at: usize| format!("*({} *)(bytes + {})", types[at], 160 * at);
    let same = |name: &str, at: usize| {
        let padding = if types[at] == "Padded" { 4 } else { 0 };
        format!("!memcmp(&{name}, &{}, sizeof {name} - {padding})", value(at))
    };
    let (params, result) = (list(&|at| format!("{} a{at}", qualified(types[at]))), qualified(types[chosen]));
    let (inner, outer) = (format!("inner{n}({})", reversed(&params)), format!("outer{n}({})", params.join(", ")));
    let linkage = if types.iter().any(|ty| is_vector(ty)) { "extern \"C\" __vectorcall" } else { "export" };
    let (passed, checks) = (reversed(&list(&|at| format!("a{at}"))), list(&|at| same(&format!("a{at}"), at)));
    [
        format!(
            "extern \"C\" __vectorcall {result} {inner};\n\
             {linkage} {result} {outer} {{ spin(); return inner{n}({passed}); }}\n"
        ),
        format!(
            "{result} __vectorcall {inner} {{ right += {}; return a{chosen}; }}\n{result} __vectorcall {outer};\n",
            checks.join(" && ")
        ),
        format!("{{ {result} r = outer{n}({}); right += {}; }}\n", list(&value).join(", "), same("r", chosen)),
    ]
}

/// GCC has no `__vectorcall`, so the C side is compiled by the Clang that `LANELIFT_CLANG` names.
#[test]
fn random_vectorcall_signatures_agree_with_clang() {
    const COUNT: usize = 300;
    let Ok(clang) = std::env::var("LANELIFT_CLANG") else {
        return eprintln!("skipped: `__vectorcall` needs Windows and Clang; see scripts/systems.sh");
    };
    let (mut below, all) = (random_numbers(), Vec::from_iter(VECTORCALL_TYPES.split(' ')));
    let prelude = format!("#define U uniform\ntypedef varying float V; typedef varying int W;{VECTORCALL_STRUCTS}");
    let target = "sse2".parse::<lanelift::Target>().unwrap().with_os("windows").unwrap();
    let compiler = lanelift::Compiler::new().target(target).vectorcall(true);
    let mut cases = Vec::new();
    while cases.len() < COUNT {
        let kinds = [4, 9, 20, all.len(), all.len()][below(5)];
        let types: Vec<_> = (0..=below(11)).map(|_| all[below(kinds)]).collect();
        let case = vectorcall_case(cases.len(), &types, below(types.len()));
        match compiler.clif(format!("{prelude}void spin();{}", case[0]).as_str()) {
            Ok(_) => cases.push(case),
            Err(error) => assert!(error.to_string().contains("may not agree"), "{error}"),
        }
    }
    let [ispc, functions, calls] = [0, 1, 2].map(|part| cases.iter().map(|case| &*case[part]).collect::<String>());

    let system = System::new("vectorcall");
    system.write("k.ispc", &format!("{prelude}{BUSY}static noinline void spin() {{ sink = busy(rounds); }}{ispc}"));
    system.write(
        "calls.c",
        &format!(
            "#define U
            typedef signed char int8; typedef short int16; typedef long long int64; typedef _Float16 float16;
            typedef float V __attribute__((vector_size(BYTES))); typedef int W __attribute__((vector_size(BYTES)));
            {VECTORCALL_STRUCTS} int memcmp(const void *, const void *, unsigned long long), right;
            _Alignas(32) char bytes[2000];\n{functions}
            int run(void) {{ for (int i = 0; i < 2000; i++) bytes[i] = i % 113;\n{calls} return right; }}"
        ),
    );
    system.write("main.c", "#include <stdio.h>\nint _fltused, run(void);\nint main() { printf(\"%d\", run()); }");
    let rounds = [
        ("sse2,sse4 -O0", "k_sse2.o k_sse4.o", "--target=x86_64-pc-windows-msvc -DBYTES=16"),
        ("avx2-i32x8", "", "--target=x86_64-w64-mingw32 -DBYTES=32 -mavx2"),
    ];
    for (ours, objects, theirs) in rounds {
        system.compile(&format!("k.ispc --vectorcall --target={ours} -o k.o"));
        let mut command = Command::new(&clang);
        command.args(theirs.split(' ')).args(["-O1", "-mno-stack-arg-probe", "-c", "calls.c", "-o", "calls.o"]);
        system.output(command);
        assert_eq!(system.run(format!("calls.o k.o {objects}").trim_end()), (2 * COUNT).to_string(), "{ours}");
    }
}

#[test]
fn an_unwinder_passes_through_our_frames() {
    let system = System::new("unwind");
    let kernel = "
        extern \"C\" void trace();
        static noinline float deep(float x, uniform int n) {
            uniform float *uniform more = (uniform float *uniform)alloca(n * 5000);
            more[n] = busy(n);
            if (n > 1) return deep(x * x, n - 1) + x + more[rounds % 4];
            trace();
            return x;
        }
        export void enter() { sink = reduce_add(deep(programIndex, 3)) + busy(rounds); }";
    system.write("k.ispc", &format!("{BUSY}{kernel}"));
    system.write(
        "main.c",
        r#"#include <stdio.h>
        #include <unwind.h>
        void enter(void);
        static void *volatile wanted;
        static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *unused) {
            if ((void *)_Unwind_GetIP(frame) == wanted) printf("reached main");
            return _URC_NO_REASON;
        }
        void trace(void) { _Unwind_Backtrace(visit, 0); }
        __attribute__((noinline)) void outer(void) { wanted = __builtin_return_address(0); enter(); wanted = 0; }
        int main() { outer(); }"#,
    );
    for flags in ["-O2", "-O0 -g -ffunction-sections"] {
        system.compile(&format!("k.ispc --target=sse2 {flags} -o k.o"));
        assert_eq!(system.run("k.o"), "reached main");
    }
}

const SHARING: &str = "
    uniform int counter = 40;
    static uniform int hidden[2] = {1, 2};
    uniform int *uniform pointer = &hidden[1];
    extern uniform int from_c;
    export uniform int next() { return counter++ + *pointer + from_c; }
    export uniform int level() {
    #if defined(ISPC_TARGET_AVX512SKX)
        return 510;
    #elif defined(ISPC_TARGET_AVX2)
        return 200;
    #elif defined(ISPC_TARGET_AVX)
        return 100;
    #elif defined(ISPC_TARGET_SSE4)
        return 42;
    #else
        return 20;
    #endif
    }";

#[test]
fn a_shared_library_sees_the_programs_variables() {
    let system = System::new("shared");
    if system.os != "linux" {
        return eprintln!("skipped: only ELF lets a program take over a library's variable");
    }
    system.write("k.ispc", SHARING);
    system.write(
        "main.c",
        r#"#include <stdio.h>
        extern int counter; int from_c = 100, next(void);
        int main() { counter += 10; int first = next(); printf("%d %d", first, counter); }"#,
    );
    system.compile("k.ispc --target=sse2,avx2 -o k.o");
    system.cc("-shared -Wl,-z,text k.o k_sse2.o k_avx2.o -o libk.so");
    assert_eq!(system.run("libk.so -Wl,-rpath,$ORIGIN"), "152 51");
}

/// The C compiler's own test of the processor is the oracle. A second dispatch object shares the cap.
#[test]
fn the_dispatcher_takes_the_best_target_under_the_cap() {
    let system = System::new("dispatch");
    system.write("k.ispc", SHARING);
    system.write("other.ispc", "int ones = 1; export uniform int lanes() { return reduce_add(ones); }");
    system.write(
        "main.c",
        r#"#include <stdio.h>
        #define HAS __builtin_cpu_supports
        extern int lanelift_max_isa; int from_c, level(void), next(void), lanes(void);
        int main() {
            int best = HAS("avx512bw") ? 510 : HAS("avx2") ? 200 : HAS("avx") ? 100 : HAS("sse4.2") ? 42 : 20;
            int caps[] = {lanelift_max_isa, 510, 200, 100, 42, 20};
            for (int i = 0; i < 6; i++) {
                lanelift_max_isa = caps[i];
                printf("%d %d, ", level() - (best < caps[i] ? best : caps[i]), next());
            }
            lanelift_max_isa = 100;
            printf("%d, ", lanes() - (best < 100 ? 4 : 8));
            lanelift_max_isa = 0;
            printf("%d %d", level(), lanes());
        }"#,
    );
    system.compile("k.ispc --target=avx2,sse2,avx512skx-x16,sse4,avx -o k.o");
    system.compile("other.ispc --target=sse2,avx -o other.o");
    let objects = "k.o k_sse2.o k_sse4.o k_avx.o k_avx2.o k_avx512skx.o other.o other_sse2.o other_avx.o";
    assert_eq!(system.run(objects), "0 42, 0 43, 0 44, 0 45, 0 46, 0 47, 0, 20 4");
}

/// `fill` writes one word past its array when it is asked for 17.
#[test]
fn a_canary_stops_a_function_that_overruns_its_array() {
    let system = System::new("canary");
    let kernel = "
        extern \"C\" void fill(uniform int64 words[], uniform int n);
        export uniform int64 last(uniform int n) { uniform int64 words[16]; fill(words, n); return words[15]; }
        export uniform float half(uniform float x) { return x / 2; }";
    let main = |n| {
        format!(
            r#"#include <stdio.h>
            #ifdef __MINGW32__
            long long __security_cookie = 12345;
            #endif
            long long last(int); float half(float);
            void fill(long long *words, int n) {{ while (n--) words[n] = n; }}
            int main() {{ printf("%d %g", (int)last({n}), half(3)); }}"#
        )
    };
    system.write("k.ispc", kernel);
    for flag in ["--stack-protector=all", "--stack-protector"] {
        system.compile(&format!("k.ispc --target=sse2 {flag} -o k.o"));
        system.write("main.c", &main(16));
        assert_eq!(system.run("k.o"), "15 1.5");
        system.write("main.c", &main(17));
        let stopped = system.program("k.o").output().unwrap();
        assert!(!stopped.status.success() && stopped.stdout.is_empty(), "{stopped:?}");
    }
}

#[test]
fn each_format_has_its_tables() {
    let mut system = System::new("formats");
    system.write("k.ispc", &format!("{BUSY}export void enter() {{ sink = busy(rounds); }}"));
    let formats = [
        ("linux", "enter", [".eh_frame", ".debug_line", ".note.GNU-stack"]),
        ("windows", "enter", [".pdata", ".debug_line", ".xdata"]),
        ("macos", "_enter", ["__eh_frame", "__debug_line", "__const"]),
    ];
    for (os, name, sections) in formats {
        system.os = os.into();
        system.compile(&format!("k.ispc --target=avx2 -g -o {os}.o"));
        let bytes = std::fs::read(system.folder.join(format!("{os}.o"))).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        let symbol = file.symbol_by_name(name).unwrap();
        assert!(symbol.is_global() && symbol.is_definition() && (os != "linux" || symbol.size() > 0), "{os}");
        for section in sections {
            assert!(file.sections().any(|found| found.name() == Ok(section)), "{os} has no {section}");
        }
    }
}
