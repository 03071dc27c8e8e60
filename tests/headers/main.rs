//! Headers and Rust bindings, given to the compilers that they are for.

use lanelift::{Compiler, Objects};
use std::process::{Command, Output};
use tempfile::TempDir;

const AWKWARD: &str = include_str!("awkward.ispc");

fn compile(source: &str, targets: &str) -> Result<Objects, lanelift::Error> {
    Compiler::new().targets(targets.split(',').map(|name| name.parse().unwrap())).compile(source)
}

/// A folder with `k.h`, `k.rs`, and the first object as `k.o`.
struct Folder(TempDir);

impl Folder {
    fn new(source: &str, targets: &str) -> Self {
        let (folder, objects) = (Self(tempfile::tempdir().unwrap()), compile(source, targets).unwrap());
        folder.write("k.h", objects.files()[0].header());
        folder.write("k.o", objects.files()[0].bytes());
        folder.write("k.rs", objects.rust_bindings());
        folder
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn output(&self, line: &str) -> Output {
        let mut words = line.split(' ');
        let program = words.next().unwrap();
        let program = program.strip_prefix("./").map_or(program.into(), |own| self.0.path().join(own));
        Command::new(program).args(words).current_dir(&self.0).output().unwrap()
    }

    fn run(&self, line: &str) -> String {
        let output = self.output(line);
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into()
    }

    /// Whether `cc` accepts this source in a language.
    fn accepts(&self, language: &str, source: &str) -> bool {
        self.write("probe.c", source);
        self.output(&format!("cc -fsyntax-only -x {language} probe.c")).status.success()
    }

    /// Checks code that follows the header, as C and as C++.
    fn check(&self, code: &str) {
        self.write("use.c", format!("#include <assert.h>\n#include <stddef.h>\n#include \"k.h\"\n{USING}{code}"));
        self.run("cc -fsyntax-only -Wall -Wextra -Werror -std=c11 use.c");
        if self.accepts("c++", "") {
            self.run("cc -fsyntax-only -Wall -Wextra -Werror -x c++ -std=c++11 use.c");
        } else {
            eprintln!("skipped: `cc` does not compile C++");
        }
    }
}

const USING: &str = "#ifdef __cplusplus\nusing namespace ispc;\n#endif\n";

#[test]
fn awkward_declarations_are_valid_in_each_language() {
    for targets in ["sse2-i32x4", "sse2-i32x4,avx2-i32x8"] {
        let folder = Folder::new(AWKWARD, targets);
        folder.check(
            r#"static_assert(sizeof(struct AroundEmpty) == 2 && sizeof(struct Aligned) == 64, "");
            static_assert(offsetof(struct Both, built_in) == 32 && offsetof(struct Sliced, points) == 4, "");
            static_assert(sizeof(struct OnlyInC) == 4 && private_ == 1 && private__ == 0, "");
            void call(struct only_declared_2 *unnamed) { only_declared(1, 2, unnamed); }"#,
        );
        // The bindings assert each layout themselves.
        folder.run("rustc --edition=2024 --crate-type=lib --emit=metadata -D warnings -A improper_ctypes k.rs");
    }
}

#[test]
fn c_cannot_call_or_define_a_function_with_a_mask_of_its_own() {
    let folder = Folder::new(AWKWARD, "sse2-i32x4");
    let call = |member: &str| format!("#include \"k.h\"\nvoid f(struct Callbacks *c) {{ c->{member}(); }}");
    assert!(folder.accepts("c", &call("table[0]")));
    assert!(!folder.accepts("c", &call("with_lanes")));
}

#[test]
fn a_shared_header_leaves_out_what_depends_on_the_target() {
    let source = "
        enum Size { ONE = 1, WIDTH = TARGET_WIDTH };
        struct Lanes { varying float x; };
        struct Holder { Lanes lanes; };
        struct Pointing { varying float *lanes; int count; };
        export void f(uniform Holder *uniform, uniform Pointing *uniform, uniform Size, uniform int rows[][TARGET_WIDTH]) {}
        #if TARGET_WIDTH == 8
        export void only_wide() {}
        #endif";
    let folder = Folder::new(source, "sse2-i32x4,avx2-i32x8");
    folder.check("void g(struct Holder *h, struct Pointing *p) { p->count = 1; f(h, p, ONE, p->lanes); only_wide(); }");
    let accepts = |value: &str| folder.accepts("c", &format!("#include \"k.h\"\nint n = {value};"));
    assert!(accepts("sizeof(struct Pointing)") && !accepts("sizeof(struct Holder)") && !accepts("WIDTH"));
}

#[test]
fn targets_must_agree_on_what_an_export_passes() {
    let vertex = "struct Vertex { uint8<4> colour; }; export void f(uniform Vertex v[]) {}";
    assert!(compile(vertex, "sse4-i32x4,avx2-i32x8").is_ok());
    let error = compile(vertex, "sse4-i32x4,avx2-i8x32").unwrap_err().to_string();
    assert!(error.contains("`uint8_t4` in `Vertex`"), "{error}");

    let number = "#if TARGET_WIDTH == 4\n#define T float\n#else\n#define T int\n#endif\nexport void f(uniform T x) {}";
    let error = compile(number, "sse4-i32x4,avx2-i32x8").unwrap_err().to_string();
    assert!(error.contains("the export `f` does not have the same parameters"), "{error}");
}

#[test]
fn a_float16_is_a_number_in_c_and_its_bits_in_rust() {
    let source = "
        struct Light { float16 red, green; float scale; };
        export uniform Light swapped(uniform Light light) { uniform Light s = {light.green, light.red, 2}; return s; }";
    let folder = Folder::new(source, "sse2");
    folder.write(
        "main.rs",
        r#"include!("k.rs");
        fn main() {
            let light: Light = unsafe { swapped(Light { red: 1, green: 2, scale: 1.0 }.into()) }.into();
            print!("{} {} {}", light.red, light.green, light.scale);
        }"#,
    );
    folder.run("rustc --edition=2024 -C link-arg=k.o main.rs -o main.exe");
    assert_eq!(folder.run("./main.exe"), "2 1 2");

    if !folder.accepts("c", "_Float16 half;") {
        return eprintln!("skipped: `cc` has no `_Float16`");
    }
    folder.write(
        "main.c",
        r#"#include "k.h"
        #include <stdio.h>
        int main() { struct Light light = {1.5, 0.25, 1}; printf("%g", (double)swapped(light).green); }"#,
    );
    folder.run("cc main.c k.o -o main.exe");
    assert_eq!(folder.run("./main.exe"), "1.5");
}
