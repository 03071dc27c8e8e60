//! Objects, linked with C and run: calling conventions, unwinding, shared libraries, dispatch and line tables.
//!
//! `scripts/systems.sh` runs these for other systems and processors, through the variables in [`System`].

use object::{Object, ObjectComdat, ObjectSection, ObjectSymbol};
use std::fmt::Write;
use std::path::PathBuf;
use std::process::Command;
use tempfile::TempDir;

/// A folder to build in, and the tools for the system that is being tested.
struct System {
    folder: TempDir,
    /// `LANELIFT_OS`: a name for `--target-os`.
    os: String,
    /// `LANELIFT_CC`: its C compiler.
    cc: String,
    /// `LANELIFT_RUNNER`: what runs its programs, such as `wine`.
    runner: String,
    /// `LANELIFT_TARGET`: a target that all of its processors run.
    target: String,
}

impl System {
    fn new(test: &str) -> Self {
        let setting = |name, default: &str| std::env::var(name).unwrap_or_else(|_| default.into());
        let folder = TempDir::with_prefix_in(test, env!("CARGO_TARGET_TMPDIR")).unwrap();
        let (os, cc) = (setting("LANELIFT_OS", std::env::consts::OS), setting("LANELIFT_CC", "cc"));
        let target = setting("LANELIFT_TARGET", if cfg!(target_arch = "aarch64") { "neon" } else { "sse2" });
        Self { folder, os, cc, runner: setting("LANELIFT_RUNNER", ""), target }
    }

    /// One for each back end that writes code for the system.
    fn each(test: &str) -> Vec<Self> {
        let mut systems = vec![Self::new(test)];
        if systems[0].has_dispatchers() && systems[0].os != "windows" && systems[0].runner.is_empty() {
            systems.push(Self { target: "cranelift".into(), ..Self::new(test) });
        }
        systems
    }

    fn has_dispatchers(&self) -> bool {
        self.target == "sse2"
    }

    /// Compiles `k.ispc`, also for AVX2 if a dispatcher can choose that. Gives the objects.
    fn compile_with_dispatcher(&self, flags: &str) -> &'static str {
        let (more, objects) =
            if self.has_dispatchers() { (",avx2-i32x16", "k.o k_sse2.o k_avx2.o") } else { ("", "k.o") };
        self.compile(&format!("k.ispc --target={}{more} {flags} -o k.o", self.target));
        objects
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.folder.path().join(name), text).unwrap();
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
        let program = self.folder.path().join("main.exe");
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

/// C calls an export by way of a dispatcher, and the export passes its arguments on to C in reverse. The caller keeps values in every
/// register that a callee must preserve.
#[test]
fn a_dispatcher_passes_every_argument_on() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut below = |bound: usize| rng.usize(..bound);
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

    for system in System::each("signatures") {
        system.write("k.ispc", &ispc);
        system.write("main.c", &c);
        let objects = system.compile_with_dispatcher("-O2");
        assert_eq!(system.run(objects), format!("{} 21", 2 * COUNT));
    }
}

#[test]
fn an_unwinder_passes_through_our_frames() {
    System::each("unwind").iter().for_each(check_unwinding);
}

fn check_unwinding(system: &System) {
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
        system.compile(&format!("k.ispc --target={} {flags} -o k.o", system.target));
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
    let objects = system.compile_with_dispatcher("-O2");
    system.cc(&format!("-shared -Wl,-z,text {objects} -o libk.so"));
    assert_eq!(system.run("libk.so -Wl,-rpath,$ORIGIN"), "152 51");
}

/// The C compiler's own test of the processor is the oracle. A second dispatch object shares the cap.
#[test]
fn the_dispatcher_takes_the_best_target_under_the_cap() {
    let system = System::new("dispatch");
    if !system.has_dispatchers() {
        return eprintln!("skipped: this architecture has only one instruction set");
    }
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
    System::each("canary").iter().for_each(check_canary);
}

fn check_canary(system: &System) {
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
        system.compile(&format!("k.ispc --target={} {flag} -o k.o", system.target));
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
        let bytes = std::fs::read(system.folder.path().join(format!("{os}.o"))).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        let symbol = file.symbol_by_name(name).unwrap();
        assert!(symbol.is_global() && symbol.is_definition() && (os != "linux" || symbol.size() > 0), "{os}");
        for section in sections {
            assert!(file.sections().any(|found| found.name() == Ok(section)), "{os} has no {section}");
        }
    }
}

/// `twice` leaves the hidden arguments of ISPC's call in their registers, as any C function might.
#[test]
fn a_pointer_is_the_same_in_each_file_and_has_all_lanes_for_c() {
    System::each("pointers").iter().for_each(check_pointers);
}

fn check_pointers(system: &System) {
    let prototype = "typedef void (*Mark)(uniform int a[]); void mark(uniform int a[]);";
    system.write(
        "a.ispc",
        &format!("{prototype} void mark(uniform int a[]) {{ a[programIndex]++; }} export uniform Mark get() {{ return mark; }}"),
    );
    system.write(
        "b.ispc",
        &format!(
            "{prototype} export uniform bool is_mark(uniform Mark f) {{ return f == mark; }}
            export void first_lane(uniform int a[], uniform Mark f) {{ if (programIndex == 0) f(a); }}"
        ),
    );
    system.write(
        "main.c",
        r#"#include <stdio.h>
        typedef void Mark(int *); typedef void Spy(int *, void *, void *);
        Mark *get(void); _Bool is_mark(Mark *); void first_lane(int *, Spy *);
        static void twice(int *a, void *record, void *seal) { ((Spy *)get())(a, record, seal); get()(a); }
        int main() {
            int a[4] = {0};
            first_lane(a, (Spy *)get());
            get()(a);
            first_lane(a, twice);
            printf("%d %d %d", is_mark(get()), a[0], a[3]);
        }"#,
    );
    for flags in ["-O2", "-O0 -g -ffunction-sections"] {
        system.compile(&format!("a.ispc --target={} {flags} -o a.o", system.target));
        system.compile(&format!("b.ispc --target={} {flags} -o b.o", system.target));
        assert_eq!(system.run("a.o b.o"), "1 4 3");
    }
}

const LARGE_VARIABLES: &str = "
    static uniform int8 first[1100000000], second[1100000000];
    uniform int8 third[1100000000];
    static uniform int count;
    export uniform int touch(uniform int at) { return ++first[at] + ++second[at] + ++third[at] + ++count; }";

#[test]
fn variables_may_take_more_than_two_gigabytes() {
    let system = System::new("large");
    if system.os == "windows" {
        return eprintln!("skipped: no image of Windows is that large");
    }
    system.write("k.ispc", LARGE_VARIABLES);
    system.write("main.c", "#include <stdio.h>\nint touch(int);\nint main() { printf(\"%d\", touch(1000000000)); }");
    system.compile(&format!("k.ispc --target={} -o k.o", system.target));
    assert_eq!(system.run("k.o"), "4");

    // Here it is the variables of another object that lie between the code and ours.
    system.write("other.c", "char before[3000000000];");
    system.write("k.ispc", "static uniform int count; export uniform int touch(uniform int) { return ++count; }");
    let objects = system.compile_with_dispatcher("--mcmodel=large");
    assert_eq!(system.run(&format!("other.c {objects}")), "1");
}

#[test]
fn large_variables_work_in_the_jit_and_are_refused_for_windows() {
    let module = lanelift::Compiler::new().jit(LARGE_VARIABLES).unwrap();
    // SAFETY: the index is within each array.
    assert_eq!(unsafe { module.kernel::<fn(i32) -> i32>("touch").unwrap().call(1_000_000_000) }, 4);

    let windows = "sse2".parse::<lanelift::Target>().unwrap().with_os("windows").unwrap();
    let error = lanelift::Compiler::new().target(windows).compile(LARGE_VARIABLES).unwrap_err();
    assert!(error.to_string().contains("Windows allows 2 GiB"), "{error}");
}

fn first_object(source: &str, targets: &[&str], os: &str) -> Vec<u8> {
    let targets = targets.iter().map(|name| name.parse::<lanelift::Target>().unwrap().with_os(os).unwrap());
    let objects = lanelift::Compiler::new().targets(targets).debug_info(true).compile(source).unwrap();
    objects.files()[0].bytes().into()
}

#[test]
fn coff_objects_have_what_linkers_ask_for() {
    let leaf = "export uniform int twice(uniform int n) { return 2 * n; }";
    let bytes = first_object(leaf, &["sse2"], "windows");
    assert!(object::File::parse(&*bytes).unwrap().section_by_name(".pdata").is_none());

    let bytes = first_object(leaf, &["sse2", "avx2"], "windows");
    let file = object::File::parse(&*bytes).unwrap();
    let merged: Vec<_> = file.comdats().map(|comdat| comdat.name().unwrap()).collect();
    assert_eq!(merged, ["lanelift_max_isa"]);
}

/// Apple's tools drop local labels, and read the tables of an object without relocating them.
#[test]
fn mach_o_tables_hold_the_addresses_within_the_object() {
    let bytes = first_object(&format!("{BUSY}export void enter() {{ sink = busy(rounds); }}"), &["sse2"], "macos");
    let file = object::File::parse(&*bytes).unwrap();
    let object::FileFlags::MachO { flags } = file.flags() else { panic!("not Mach-O") };
    assert!(flags.contains(object::macho::MH_SUBSECTIONS_VIA_SYMBOLS));

    let address =
        file.symbols().filter(|symbol| symbol.kind() == object::SymbolKind::Text).map(|symbol| symbol.address());
    let last_function = address.max().unwrap();
    assert!(last_function > 0);
    let words = |name: &str| {
        let section = file.section_by_name(name).unwrap();
        let words = section.data().unwrap().windows(8).map(|word| u64::from_le_bytes(word.try_into().unwrap()));
        words.zip(section.address()..)
    };
    assert!(words("__debug_line").any(|(word, _)| word == last_function));
    assert!(words("__eh_frame").any(|(distance, at)| at.wrapping_add(distance) == last_function));
    let version = &file.section_by_name("__debug_info").unwrap().data().unwrap()[4..6];
    assert_eq!(version, [4, 0]);
}
