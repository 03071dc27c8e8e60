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
    refused(&function(nested(5, "foreach (i = 0 ... a[0]) unmasked {", "a[i] = 1;", "}")), &["limit of 4"]);
    Ok(())
}

#[test]
fn function_size() {
    refused(&format!("void f(double &x) {{\n{} }}", chain(5000, "x = pow(x, @);")), &["limit"]);
    refused(&format!("void f() {{ foreach (\n{} i = 0 ... 1) {{}} }}", chain(64, "i@ = 0 ... 1,")), &["64"]);
}

#[test]
fn types() {
    refused(&format!("struct S0 {{ int x; }};\n{}", chain(100, "struct S@ { S~ inner; };")), &["64 levels"]);
    refused(&format!("typedef int T0;\n{}", chain(1000, "typedef T~ *T@;")), &["512 parts"]);
    refused("uniform int8 a[65536][65536];", &["limit"]);
    refused("struct S { int8 pad[300000000], last; }; uniform S s = { { 0 }, 1 };", &["limit"]);
    refused("export void f() { uniform int8 a[200000000], b[200000000]; }", &["limit"]);
    refused("struct S { int8 a[5000]; }; export void f(uniform S s) {}", &["4096"]);
    refused("uniform float<1025> v;", &["1024"]);
    refused("struct S { int x; }; soa<512> S s[2];", &["256"]);
    refused("__attribute__((aligned(8192))) uniform int x;", &["4096"]);
}

#[test]
fn templates() {
    refused("template <typename T> void f(T x) { f<T *>(&x); }\nvoid g() { f<int>(1); }", &["limit"]);
    let pairs = chain(20, "template <typename T> void f@(T x) { f~<T * uniform>(NULL); f~<T * varying>(NULL); }");
    refused(&format!("template <typename T> void f0(T x) {{}}\n{pairs}void g() {{ f20<int>(1); }}"), &["20000 in all"]);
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
