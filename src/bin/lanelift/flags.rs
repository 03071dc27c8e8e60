//! The table of flags. ispc's spellings, such as `-MMM` and `-woff`, suit no general parser.

use lanelift::cranelift::{Input, Output};
use lanelift::{Compiler, Layout, MathLibrary, Optimization, StackProtector, Target};
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

/// What `-o` gets.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Emit {
    #[default]
    Object,
    Assembly,
    Clif,
    Preprocessed,
}

/// Whether `-E` prints the macros.
#[derive(Clone, Copy, Default)]
pub enum Macros {
    #[default]
    Hidden,
    Alone,
    AfterText,
}

/// What is printed in place of compiling.
#[derive(Clone, Copy)]
pub enum Query {
    Help,
    Version,
    Targets,
    Passes,
}

/// All that the command line says.
#[derive(Default)]
pub struct Command {
    compiler: Compiler,
    targets: Option<String>,
    cpu: Option<String>,
    os: Option<String>,
    architecture: Option<String>,
    pub operands: Vec<OsString>,
    /// The `@file`s that were read.
    pub argument_files: Vec<PathBuf>,
    pub query: Option<Query>,
    pub emit: Emit,
    pub att_syntax: bool,
    pub output: Option<PathBuf>,
    pub header: Option<PathBuf>,
    pub include_guard: bool,
    pub bindings: Option<PathBuf>,
    pub reflection: Option<PathBuf>,
    pub make_rule: bool,
    pub rule_file: Option<PathBuf>,
    pub rule_targets: Option<OsString>,
    pub include_list: Option<PathBuf>,
    pub macros: Macros,
    pub no_warnings: bool,
    pub no_performance_warnings: bool,
    pub warnings_are_errors: bool,
    pub quiet: bool,
    pub color: bool,
    pub error_limit: Option<usize>,
    pub remarks: bool,
    pub time_passes: bool,
    pub kernel: Option<String>,
}

type Outcome = Result<(), String>;

enum Action {
    Set(fn(&mut Command)),
    Compile(fn(Compiler) -> Compiler),
    Text(fn(&mut Command, &str) -> Outcome),
    Path(fn(&mut Command, PathBuf)),
    /// The flag cannot change what the program computes.
    Ignore,
    /// The flag asks for what we cannot do, for this reason.
    Refuse(&'static str),
}

use Action::{Compile, Ignore, Path, Refuse, Set, Text};

/// Its spellings and its help, parted by `: `. After a spelling, `=X` or ` X` stands for a value.
struct Flag(&'static str, Action);

/// Where a flag's value is.
enum ValueAt {
    Nowhere,
    NextArgument,
    /// In the flag's own argument, from this byte on.
    Offset(usize),
}

const LLVM: Action = Refuse("lanelift does not use LLVM; try `--emit-clif` or `--emit-asm`");
const GPU: Action = Refuse("GPU targets are not supported");

#[rustfmt::skip]
const FLAGS: &[Flag] = &[
    Flag("-o FILE, --outfile=FILE: Write the output there; `-` is standard output", Path(|c, path| c.output = Some(path))),
    Flag("-h FILE, --header-outfile=FILE: Write a C and C++ header", Path(|c, path| c.header = Some(path))),
    Flag("--no-pragma-once: Give the header an include guard", Set(|c| c.include_guard = true)),
    Flag("--emit-obj: The output is an object file, as by default", Set(|c| c.emit = Emit::Object)),
    Flag("--emit-asm: The output is a disassembly", Set(|c| c.emit = Emit::Assembly)),
    Flag("--x86-asm-syntax=SYNTAX: Its syntax: intel, as by default, or att", Text(syntax)),
    Flag("--emit-clif: The output is wide CLIF, before any pass", Set(|c| c.emit = Emit::Clif)),
    Flag("--emit-rust=FILE: Write Rust bindings", Path(|c, path| c.bindings = Some(path))),
    Flag("--emit-reflection: Print each kernel's arguments as JSON", Set(|c| c.reflection = Some("-".into()))),
    Flag("--emit-reflection=FILE: Write them there", Path(|c, path| c.reflection = Some(path))),
    Flag("--cluster-args=LAYOUT: Pass plain arguments in a block: natural, uniform-buffer, push-constant[:PREFIX]", Text(cluster_args)),
    Flag("--vectorize=NAME:INPUTS[:OUTPUTS]: Make a kernel of a scalar function of a .clif file, as in row:uniform,index,varying:keep,sum", Text(vectorize)),
    Flag("-M: Print a make rule of the included files", Set(|c| c.make_rule = true)),
    Flag("-MF FILE: Write that rule there", Path(|c, path| c.rule_file = Some(path))),
    Flag("-MT NAME: Give that rule's targets, as make is to read them", Path(|c, text| c.rule_targets = Some(text.into()))),
    Flag("-MMM FILE: Write the source and its includes, one to a line", Path(|c, path| c.include_list = Some(path))),

    Flag("-E: Only preprocess", Set(|c| c.emit = Emit::Preprocessed)),
    Flag("-dM: With -E, print the macros in place of the text", Set(|c| c.macros = Macros::Alone)),
    Flag("-dD: With -E, print the macros after the text", Set(|c| c.macros = Macros::AfterText)),
    Flag("-D NAME[=VALUE]: Define a macro", Text(define)),
    Flag("-U NAME: Undefine a macro", Text(|c, name| c.change(|compiler| compiler.undefine(name)))),
    Flag("-I FOLDERS: Look there for included files; several are parted as in PATH", Path(include)),
    Flag("--nocpp: Predefine no macros", Compile(|c| c.predefined_macros(false))),
    Flag("--nostdlib: Leave out the standard library", Compile(|c| c.standard_library(false))),

    Flag("--target=NAMES: Compile for these targets, such as sse4,avx2-i32x16; the default is this machine's", Text(|c, names| set(&mut c.targets, names))),
    Flag("--cpu=NAME, --device=NAME: Tune for a processor, and by default take its best target", Text(|c, name| set(&mut c.cpu, name))),
    Flag("--target-os=NAME: linux, windows, macos, ios, freebsd, android, ps4, ps5, or a triple", Text(|c, name| set(&mut c.os, name))),
    // Some builds read this line of the help to learn which architectures they may ask for.
    Flag("--arch={x86-64, aarch64}: The architecture; the default is the targets'", Text(|c, name| set(&mut c.architecture, name))),
    Flag("--addressing=BITS: 64 lets varying offsets pass 2^31 elements; the default is 32", Text(addressing)),
    Flag("--mcmodel=MODEL: large links with C code that has over 2 GiB of variables; the default is small", Text(code_model)),
    Flag("--dllexport: On Windows, export the functions from a DLL", Compile(|c| c.dllexport(true))),
    Flag("-ffunction-sections: Give each function a section", Compile(|c| c.function_sections(true))),
    Flag("-fno-function-sections", Compile(|c| c.function_sections(false))),
    Flag("--no-omit-frame-pointer: Give every function a frame pointer", Compile(|c| c.frame_pointer(true))),
    Flag("--stack-protector: Give a canary to each function with variables in memory", Compile(|c| c.stack_protector(StackProtector::Strong))),
    Flag("--stack-protector=LEVEL: none, as by default; on and strong, as above; or all", Text(stack_protector)),
    Flag("--no-internal-export-functions: Do not let ISPC code call exports", Compile(|c| c.internal_exports(false))),
    Flag("--internal-export-functions", Compile(|c| c.internal_exports(true))),
    Flag("--vectorcall: On Windows, give exports the __vectorcall convention", Compile(|c| c.vectorcall(true))),
    Flag("--no-vectorcall", Compile(|c| c.vectorcall(false))),
    Flag("-g: Write debug information", Compile(|c| c.debug_info(true))),
    Flag("--dwarf-version=N: Its version, from 2 to 5; implies -g", Text(dwarf_version)),

    Flag("-O0: Do not optimise", Compile(|c| c.optimization(Optimization::None))),
    Flag("-O1: Optimise, without unrolling", Compile(|c| c.optimization(Optimization::Size))),
    Flag("-O2, -O3, -O: Optimise, as by default", Compile(|c| c.optimization(Optimization::Speed))),
    Flag("--opt=OPTION: fast-math, disable-fma, disable-assertions, disable-loop-unroll, disable-gathers, disable-scatters, disable-zmm, reset-ftz-daz", Text(option)),
    Flag("--gangs-at-once=N: Run 1, 2, 4, 8 or 16 gangs together in each loop that allows it; by default, as many as pay", Text(gangs_at_once)),
    Flag("--regroup-lanes=WHEN: Set aside lanes that need more work until they fill a gang: always or never; by default, where that pays", Text(regroup_lanes)),
    Flag("--enable-llvm-intrinsics: Accept the @llvm.x86 intrinsics for matrix tiles", Compile(|c| c.llvm_intrinsics(true))),
    Flag("--math-lib=NAME: default, fast or system", Text(math_library)),
    Flag("--wrap-signed-int: Let signed integers wrap", Compile(|c| c.wrap_signed_int(true))),
    Flag("--no-wrap-signed-int", Compile(|c| c.wrap_signed_int(false))),

    Flag("--woff, -woff: Print no warnings", Set(|c| c.no_warnings = true)),
    Flag("--wno-perf, -wno-perf: Print no warnings about performance", Set(|c| c.no_performance_warnings = true)),
    Flag("--werror: Fail on a warning that is not about performance", Set(|c| c.warnings_are_errors = true)),
    Flag("--quiet: Print no warnings and no errors", Set(|c| c.quiet = true)),
    Flag("--error-limit=N: Print at most that many errors", Text(error_limit)),
    Flag("--colored-output: Use colour, even when not on a terminal", Set(|c| c.color = true)),
    Flag("--remarks: Say what became of each `foreach`, and of gathers, scatters and loads", Set(|c| c.remarks = true)),
    Flag("--print-after=PASS: Print the IR after a pass, or `all`", Text(|c, passes| c.change(|compiler| passes.split(',').fold(compiler, Compiler::print_after)))),
    Flag("--disable-pass=PASS: Leave out an optional pass", Text(|c, passes| c.change(|compiler| passes.split(',').fold(compiler, Compiler::disable_pass)))),
    Flag("--time-passes: Print the time that each pass took", Set(|c| c.time_passes = true)),
    Flag("--verify: Check the IR after each pass, and the register allocation", Compile(|c| c.verify(true))),
    Flag("--kernel=NAME: For `run`, the export to call, if there are several", Text(|c, name| set(&mut c.kernel, name))),

    Flag("--list-passes: List the passes", Set(|c| c.query = Some(Query::Passes))),
    Flag("--support-matrix: List the targets", Set(|c| c.query = Some(Query::Targets))),
    Flag("--version, -v: Print the version", Set(|c| c.query = Some(Query::Version))),
    Flag("--help, --help-dev: Print this", Set(|c| c.query = Some(Query::Help))),

    Flag("--pic, --PIC, -fpic, -fPIC, --nowrap, --include-float16-conversions, --sample-profiling-debug-info", Ignore),
    Flag("--discard-value-names, --no-discard-value-names, --time-trace, --time-trace-granularity=N", Ignore),
    Flag("--profile-sample-use=FILE, --darwin-version-min=VERSION", Ignore),
    Flag("--force-alignment=BYTES", Text(|_, bytes| one_of(bytes, &["1", "2", "4", "8", "16", "32", "64"]).map(drop))),
    Flag("--emit-llvm, --emit-llvm-text, --debug-phase=N, --off-phase=N", LLVM),
    Flag("--emit-spirv, --emit-zebin, --dev-stub=FILE, --host-stub=FILE", GPU),
    Flag("--instrument, --ast-dump, --ast-dump=WHAT, --nanobind-wrapper=FILE, --ignore-preprocessor-errors", Refuse("it is not supported")),
];

/// Choices of `--opt=` that only steer LLVM, or that allow what we do anyway.
const IGNORED_OPTIONS: &str = "disable-apx fast-masked-vload \
    force-aligned-memory disable-all-on-optimizations disable-blended-masked-stores disable-blending-removal \
    disable-coalescing disable-coherent-control-flow disable-gather-scatter-flattening \
    disable-gather-scatter-optimizations disable-uniform-control-flow disable-uniform-memory-optimizations";

fn set(field: &mut Option<String>, value: &str) -> Outcome {
    *field = Some(value.into());
    Ok(())
}

fn one_of(value: &str, choices: &[&str]) -> Result<usize, String> {
    choices.iter().position(|choice| *choice == value).ok_or_else(|| format!("it takes only {}", choices.join(", ")))
}

fn define(command: &mut Command, definition: &str) -> Outcome {
    let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
    command.change(|compiler| compiler.define(name, value))
}

fn include(command: &mut Command, folders: PathBuf) {
    _ = command.change(|compiler| std::env::split_paths(&folders).fold(compiler, Compiler::include_dir));
}

fn syntax(command: &mut Command, name: &str) -> Outcome {
    one_of(name, &["intel", "att"])?;
    command.att_syntax = name == "att";
    Ok(())
}

fn addressing(command: &mut Command, bits: &str) -> Outcome {
    one_of(bits, &["32", "64"])?;
    command.change(|compiler| compiler.wide_addresses(bits == "64"))
}

fn stack_protector(command: &mut Command, name: &str) -> Outcome {
    let levels = [StackProtector::None, StackProtector::Strong, StackProtector::Strong, StackProtector::All];
    let level = levels[one_of(name, &["none", "on", "strong", "all"])?];
    command.change(|compiler| compiler.stack_protector(level))
}

fn code_model(command: &mut Command, model: &str) -> Outcome {
    one_of(model, &["small", "large"])?;
    command.change(|compiler| compiler.large_code_model(model == "large"))
}

fn dwarf_version(command: &mut Command, version: &str) -> Outcome {
    let version = one_of(version, &["2", "3", "4", "5"])? as u16 + 2;
    command.change(|compiler| compiler.debug_info(true).dwarf_version(version))
}

fn error_limit(command: &mut Command, limit: &str) -> Outcome {
    command.error_limit = Some(limit.parse().map_err(|_| "it takes a number")?);
    Ok(())
}

fn gangs_at_once(command: &mut Command, count: &str) -> Outcome {
    let count = 1 << one_of(count, &["1", "2", "4", "8", "16"])?;
    command.change(|compiler| compiler.gangs_at_once(Some(count)))
}

fn regroup_lanes(command: &mut Command, when: &str) -> Outcome {
    let always = one_of(when, &["always", "never"])? == 0;
    command.change(|compiler| compiler.regroup_lanes(Some(always)))
}

fn math_library(command: &mut Command, name: &str) -> Outcome {
    let libraries = [MathLibrary::Default, MathLibrary::Fast, MathLibrary::System, MathLibrary::Default];
    let library = libraries[one_of(name, &["default", "fast", "system", "svml"])?];
    command.change(|compiler| compiler.math_library(library))
}

fn option(command: &mut Command, name: &str) -> Outcome {
    match name.split([':', '=']).next().unwrap_or(name) {
        "fast-math" => command.change(|compiler| compiler.fast_math(true)),
        "disable-fma" => command.change(|compiler| compiler.fma(false)),
        "disable-gathers" => command.change(|compiler| compiler.gathers(false)),
        "disable-scatters" => command.change(|compiler| compiler.scatters(false)),
        "disable-zmm" => command.change(|compiler| compiler.widest_registers(false)),
        "disable-assertions" => command.change(|compiler| compiler.assertions(false)),
        "disable-loop-unroll" => command.change(|compiler| compiler.unroll(false)),
        "reset-ftz-daz" => command.change(|compiler| compiler.flush_denormals(true)),
        other if IGNORED_OPTIONS.split(' ').any(|ignored| ignored == other) => Ok(()),
        _ => Err("there is no such option; see `--help`".into()),
    }
}

fn cluster_args(command: &mut Command, name: &str) -> Outcome {
    let layout = match name.split_once(':').unwrap_or((name, "0")) {
        ("natural" | "c", "0") => Layout::Natural,
        ("uniform-buffer", "0") => Layout::UniformBuffer,
        ("push-constant", bytes) => Layout::PushConstant {
            prefix: bytes.parse::<u16>().map_err(|_| "the prefix is a number of bytes below 65536")?.into(),
        },
        _ => return Err("it takes natural, uniform-buffer, push-constant or push-constant:PREFIX".into()),
    };
    command.change(|compiler| compiler.cluster_args(layout))
}

fn vectorize(command: &mut Command, request: &str) -> Outcome {
    fn choices<T: Copy>(list: &str, names: &[&str], meanings: &[T]) -> Result<Vec<T>, String> {
        list.split(',').filter(|name| !name.is_empty()).map(|name| Ok(meanings[one_of(name, names)?])).collect()
    }
    let (function, inputs, outputs) = match *request.split(':').collect::<Vec<_>>() {
        [function, inputs] => (function, inputs, ""),
        [function, inputs, outputs] => (function, inputs, outputs),
        _ => {
            return Err(
                "it takes a function's name, a colon, and a word for each parameter; `u0:3` is named `u0_3`".into()
            );
        }
    };
    let meanings = [Input::Uniform, Input::Pointer, Input::Index, Input::Varying];
    let inputs = choices(inputs, &["uniform", "pointer", "index", "varying"], &meanings)?;
    let meanings = [Output::Array, Output::Keep, Output::Sum, Output::Min, Output::Max, Output::Ignore];
    let outputs = choices(outputs, &["array", "keep", "sum", "min", "max", "ignore"], &meanings)?;
    command.change(|compiler| compiler.vectorize(function, &inputs, &outputs))
}

impl Flag {
    fn spellings(&self) -> impl Iterator<Item = &'static str> {
        self.0.split(": ").next().unwrap_or("").split(", ").filter(|spelling| spelling.starts_with('-'))
    }

    /// Where the value is, if an argument is this flag.
    fn matches(&self, argument: &str) -> Option<ValueAt> {
        self.spellings().find_map(|spelling| {
            let name = spelling.split([' ', '=']).next()?;
            let rest = argument.strip_prefix(name)?;
            match spelling.as_bytes().get(name.len()) {
                None => rest.is_empty().then_some(ValueAt::Nowhere),
                Some(_) if rest.is_empty() => Some(ValueAt::NextArgument),
                Some(b'=') => rest.starts_with('=').then_some(ValueAt::Offset(name.len() + 1)),
                Some(_) => matches!(name, "-D" | "-U" | "-I").then_some(ValueAt::Offset(name.len())),
            }
        })
    }
}

impl Command {
    pub fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Self, String> {
        let (mut command, mut arguments) = (Self::default(), arguments.into_iter());
        while let Some(argument) = arguments.next() {
            let text = argument.to_string_lossy();
            if !text.starts_with('-') || text == "-" {
                command.operands.push(argument);
                continue;
            }
            let found = FLAGS.iter().find_map(|flag| Some((flag, flag.matches(&text)?)));
            let (Flag(_, action), place) = found.ok_or_else(|| unknown(&text))?;
            let value = match place {
                ValueAt::Offset(_) if argument.to_str().is_none() => {
                    return Err(format!("`{text}` is not UTF-8; give its value as an argument of its own"));
                }
                ValueAt::Offset(start) => text[start..].into(),
                ValueAt::NextArgument => arguments.next().ok_or_else(|| format!("`{text}` needs a value"))?,
                ValueAt::Nowhere => OsString::new(),
            };
            command.apply(action, &value).map_err(|reason| format!("cannot take `{text}`: {reason}"))?;
        }
        Ok(command)
    }

    fn apply(&mut self, action: &Action, value: &OsStr) -> Outcome {
        match *action {
            Set(set) => set(self),
            Compile(change) => return self.change(change),
            Text(read) => return read(self, &value.to_string_lossy()),
            Path(set) => set(self, value.into()),
            Ignore => {}
            Refuse(reason) => return Err(reason.into()),
        }
        Ok(())
    }

    fn change(&mut self, change: impl FnOnce(Compiler) -> Compiler) -> Outcome {
        self.compiler = change(std::mem::take(&mut self.compiler));
        Ok(())
    }

    pub fn targets(&self) -> Result<Vec<Target>, Box<dyn std::error::Error>> {
        let of_architecture = self.architecture.as_deref().map(Target::for_architecture).transpose()?;
        // A system may be a triple, or may exist for only one architecture.
        let of_system = self.os.as_deref().map(|os| if os == "ios" { "aarch64" } else { os });
        let default = of_architecture.or_else(|| Target::for_architecture(of_system?).ok());
        let mut targets = match (&self.targets, &self.cpu) {
            (Some(names), _) => names.split(',').map(str::parse).collect::<Result<_, _>>()?,
            (None, Some(cpu)) if cpu != "generic" => vec![Target::for_cpu(cpu)?],
            (None, _) => vec![default.unwrap_or_else(Target::host)],
        };
        for target in &mut targets {
            if let Some(wanted) = of_architecture.filter(|wanted| wanted.architecture() != target.architecture()) {
                return Err(format!("the target `{target}` is not for {}", wanted.architecture()).into());
            }
            *target = self.cpu.as_ref().map_or(Ok(*target), |cpu| target.tuned_for(cpu))?;
            *target = self.os.as_ref().map_or(Ok(*target), |os| target.with_os(os))?;
        }
        Ok(targets)
    }

    /// The compiler for everything but the targets.
    pub fn compiler(&self) -> Compiler {
        let warns = !(self.no_warnings || self.no_performance_warnings || self.quiet);
        self.compiler.clone().remarks(self.remarks || warns).time_passes(self.time_passes)
    }
}

fn unknown(argument: &str) -> String {
    let letters = |text: &str| text.trim_start_matches('-').split([' ', '=']).next().unwrap_or("").to_owned();
    let shared =
        |spelling: &&str| letters(spelling).chars().zip(letters(argument).chars()).take_while(|(a, b)| a == b).count();
    let near = FLAGS.iter().flat_map(Flag::spellings).max_by_key(shared).filter(|near| shared(near) >= 4);
    format!(
        "unknown flag `{argument}`; {}",
        near.map_or("see `--help`".into(), |near| format!("did you mean `{near}`?"))
    )
}

pub fn help() -> String {
    let usage = "\
Usage: lanelift [FLAGS] FILE             compile .ispc or .clif; `-` is standard input
       lanelift run [FLAGS] FILE ARGS    run and time a kernel, with ARGS such as
                                         n=4, src=@in.npy, dst=@out.npy:4, both=@in.npy:@out.npy

`@FILE` stands for the flags in that file, and ISPC_ARGS holds more.

";
    let lines = FLAGS.iter().filter_map(|flag| flag.0.split_once(": "));
    lines.fold(usage.into(), |text, (spellings, help)| text + &format!("  {spellings:33} {help}\n"))
}
