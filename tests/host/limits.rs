//! Each limit of `docs/limits.md`. Tests run on threads with 2 MB of stack, as a host's may have.

use crate::{Result, assert_error};
use lanelift::{Compiler, Source};

#[track_caller]
fn refused(source: &str, pieces: &[&str]) {
    assert_error(Compiler::new().compile(source), pieces);
}

fn nested(depth: usize, open: &str, inner: &str, close: &str) -> String {
    format!("{}{inner}{}", open.repeat(depth), close.repeat(depth))
}

/// A line for each of 1 to `count`, with `@` for that number and `~` for the one before.
fn chain(count: usize, line: &str) -> String {
    (1..=count).map(|n| line.replace('@', &n.to_string()).replace('~', &(n - 1).to_string()) + "\n").collect()
}

#[test]
fn source_size() -> Result {
    refused(&" ".repeat((16 << 20) + 1), &["16 MiB"]);
    assert_error(Compiler::new().compile(Source::read("endless.clif", std::io::repeat(b' '))?), &["16 MiB"]);
    Ok(())
}

#[test]
fn tokens() {
    refused(&chain(4200, &";".repeat(1000)), &["limit of 4194304 tokens", ":4195:"]);
}

#[test]
fn includes() {
    assert_error(
        Compiler::new().include_file("a", "#include \"a\"").compile("#include \"a\""),
        &["nested past the limit of 200"],
    );
    let doubling = |compiler: Compiler, n: u32| {
        compiler.include_file(n.to_string(), format!("#include \"{}\"\n", n - 1).repeat(2))
    };
    assert_error(
        (1..=40).fold(Compiler::new().include_file("0", ""), doubling).compile("#include \"40\""),
        &["20000 times"],
    );
}

#[test]
fn macros() -> Result {
    let calls = |depth| format!("#define F(x) x\nuniform int a = {};", nested(depth, "F(", "1", ")"));
    Compiler::new().compile(calls(200))?;
    refused(&calls(1000), &["nested past the limit of 200"]);
    refused(&format!("#if {}\n#endif", nested(1000, "(", "1", ")")), &["nested past the limit of 200"]);
    refused(&format!("#define A0 x\n{}A60", chain(60, "#define A@ A~ A~")), &["macros expand past the limit"]);
    refused(
        &format!("#define C(a) a##a\n#define D(a) C(a)\n{}", nested(60, "D(", "x", ")")),
        &["macros expand past the limit"],
    );
    Compiler::new().compile(format!("#define A0 1\n{}uniform int a = A20000;", chain(20_000, "#define A@ A~")))?;
    Ok(())
}

#[test]
fn nesting() -> Result {
    let function = |body: String| format!("export void f(uniform int a[]) {{ {body} }}");
    let forms = [("{", "", "}"), ("if (a[0]) ", ";", ""), ("a[0] = ", "1;", "")];
    for (open, inner, close) in forms {
        Compiler::new().compile(function(nested(500, open, inner, close)))?;
        refused(&function(nested(5000, open, inner, close)), &["limit of 4096"]);
    }
    Compiler::new().compile(function(nested(1000, "(", "a[0]", ")") + " = 1;"))?;
    refused(&function(nested(100_000, "(", "1", ")") + ";"), &["limit of 4096"]);
    refused(&function(nested(5000, "", "1", " + 1") + ";"), &["limit of 4096"]);
    Ok(())
}

#[test]
fn foreach_loops() -> Result {
    let loops =
        |depth| format!("void f(uniform int n) {{ {} }}", nested(depth, "foreach (i = 0 ... n) unmasked {", "", "}"));
    Compiler::new().compile(loops(24))?;
    refused(&format!("void f() {{ foreach (\n{} i = 0 ... 1) {{}} }}", chain(64, "i@ = 0 ... 1,")), &["64 dimensions"]);
    Ok(())
}

#[test]
fn statements_and_expressions() {
    refused(&format!("void f() {{\n{} }}", chain(1001, &";".repeat(1000))), &["limit of 1000000 statements"]);
}

#[test]
fn statements_and_expressions_of_instances() {
    let template = format!("template <int N> void f() {{ {} }}", ";".repeat(1000));
    refused(&format!("{template}\nvoid g() {{\n{} }}", chain(1000, "f<@>();")), &["limit of 1000000 statements"]);
}

/// A function with `count` statements of about 10,000 instructions each.
fn negations(name: &str, count: usize) -> String {
    format!("void {name}(uniform float x) {{ {} }}", "- - - - - - - - - -(uniform float<1024>)x;".repeat(count))
}

#[test]
fn instructions_in_a_function() {
    refused(&negations("f", 100), &["function has more than the limit of 1000000 instructions"]);
}

#[test]
fn instructions_in_a_file() {
    refused(&chain(4, &negations("f@", 25)), &["file gives more than the limit of 1000000 instructions"]);
}

#[test]
fn debug_information_keeps_only_the_outer_frames_of_a_long_chain() -> Result {
    let functions = chain(1000, "inline float g@(float x) { return g~(x); }");
    let source = format!(
        "inline float g0(float x) {{ return 2 * x; }}\n{functions}export void f(uniform float a[]) {{ a[programIndex] = g1000(a[programIndex]); }}"
    );
    let objects = Compiler::new().debug_info(true).compile(source)?;
    let names = |name: &[u8]| objects.files()[0].bytes().windows(name.len()).any(|bytes| bytes == name);
    assert!(names(b"g999\0") && !names(b"g500\0"));
    Ok(())
}

#[test]
fn types() {
    refused(&format!("struct S0 {{ int x; }};\n{}", chain(100, "struct S@ { S~ inner; };")), &["64 levels"]);
    refused(&format!("typedef int T0;\n{}", chain(1000, "typedef T~ *T@;")), &["512 parts"]);
    refused("uniform int8 a[65536][65536];", &["2147483647 bytes"]);
    refused(
        "struct S { int8 pad[300000000], last; }; uniform S s = { { 0 }, 1 };",
        &["initialised variables", "268435456"],
    );
    refused("export void f() { uniform int8 a[200000000], b[200000000]; }", &["function's variables", "268435456"]);
    refused("struct S { int8 a[5000]; }; export void f(uniform S s) {}", &["4096"]);
    refused("uniform float<1025> v;", &["1024"]);
    refused("struct S { int x; }; soa<512> S s[2];", &["256"]);
    refused("__attribute__((aligned(8192))) uniform int x;", &["4096"]);
}

#[test]
fn templates() -> Result {
    let descent = |depth| {
        format!(
            "template <int N> void f() {{ f<N - 1>(); }}\ntemplate <> void f<0>() {{}}\nvoid g() {{ f<{depth}>(); }}"
        )
    };
    Compiler::new().compile(descent(256))?;
    refused(&descent(258), &["256 that each ask for the next"]);
    let pairs = chain(20, "template <typename T> void f@(T x) { f~<T * uniform>(NULL); f~<T * varying>(NULL); }");
    refused(&format!("template <typename T> void f0(T x) {{}}\n{pairs}void g() {{ f20<int>(1); }}"), &["20000 in all"]);
    Ok(())
}

#[test]
fn unrolling_and_inlining_stop_by_themselves() -> Result {
    let size = |source: String| Compiler::new().compile(source).map(|objects| objects.files()[0].bytes().len());
    let loops = chain(3, "#pragma unroll\nfor (uniform int i@ = 0; i@ < 1000000; i@++)");
    assert!(size(format!("export void f(uniform int a[]) {{\n{loops} a[i1] += a[i2] * a[i3]; }}"))? < 1 << 20);
    let calls = chain(30, "static float f@(float x) { return f~(x) * f~(x + 1); }");
    assert!(
        size(format!("static float f0(float x) {{ return x; }}\n{calls}float g(float x) {{ return f30(x); }}"))?
            < 1 << 20
    );
    Ok(())
}

#[test]
fn clif() {
    let refused = |text: &str, piece| assert_error(Compiler::new().compile(Source::clif(text)), &[piece]);
    refused("function %f() {\nblock0:\n v4000000000 = iconst.i32 0\n return\n}", "limit of 4194304");
    refused("function %f() {\n ss0 = explicit_slot 300000000\nblock0:\n v0 = stack_addr.i64 ss0\n return\n}", "limit");
    refused(";; data %d size=2000000000", "limit");
}

#[cfg(all(feature = "cli", unix))]
#[test]
fn files_of_arguments() -> Result {
    let files = [("loop", "@loop"), ("long", &" ".repeat((16 << 20) + 1))];
    let folder = crate::command::Folder::new("argument_limits", &files)?;
    assert_error(folder.shell("lanelift @loop"), &["limit of 100"]);
    assert_error(folder.shell("lanelift @long"), &["limit of 16 MiB"]);
    Ok(())
}

/// Rust itself refuses a typed call with more parameters.
#[test]
fn parameters_of_calls() -> Result {
    type I = i32;
    let export = |count, ty| format!("export void f({}) {{}}", vec![ty; count].join(", "));
    let module = Compiler::new().jit(export(16, "uniform int"))?;
    module.kernel::<fn(I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I)>("f")?;
    Ok(())
}

#[test]
fn push_constant_prefix() -> Result {
    let with_prefix = |prefix| Compiler::new().cluster_args(lanelift::Layout::PushConstant { prefix });
    with_prefix(65_535).compile("export void f(uniform int n) {}")?;
    assert_error(with_prefix(65_536).compile("export void f(uniform int n) {}"), &["limit of 65535"]);
    Ok(())
}

#[test]
fn inlining_levels() -> Result {
    let calls_left = |count: u32| -> Result<usize> {
        let links = chain(count as usize, "inline uniform uint g@(uniform uint x) { return g~(x) * x + @; }");
        let first = "inline uniform uint g0(uniform uint x) { return x; }";
        let module = Compiler::new()
            .jit(format!("{first}\n{links}export uniform uint f(uniform uint x) {{ return g{count}(x); }}"))?;
        let expected = (1..=count).fold(3u32, |value, link| value.wrapping_mul(3).wrapping_add(link));
        // SAFETY: the kernel only computes.
        assert_eq!(unsafe { module.kernel::<fn(u32) -> u32>("f")?.call(3) }, expected);
        Ok(module.disassembly().matches("call g").count())
    };
    assert_eq!(calls_left(40)?, 0);
    assert!((5..=10).contains(&calls_left(400)?));
    Ok(())
}
