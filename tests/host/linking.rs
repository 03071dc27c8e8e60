//! The language where it meets other objects: C's convention, other ISPC files, and the C library.

use crate::command::Folder;
use crate::{Result, assert_error};

const COMPILE: &str = "lanelift --target=sse2-i32x4 --woff";

/// Each struct is passed and returned both ways: with registers to spare, and with too few left for it.
#[test]
fn structs_cross_by_value_as_in_c() -> Result {
    let structs = ["int8_t a, z;", "float a, z;", "float a, b, z;", "double a; int32_t z;", "int64_t a; float z;"];
    let larger = ["int64_t a, z;", "double a, z;", "int16_t a, b[7], z;", "double a, b[3], z;"];
    let fillers = [0, 5, 7].map(|count| {
        let params: String = (0..count).map(|n| format!("U int32_t i{n}, U double d{n}, ")).collect();
        let args: String = (0..count).map(|n| format!("i{n}, d{n}, ")).collect();
        (params, args, "1, 2, ".repeat(count))
    });
    let mut ispc =
        "#define U uniform\ntypedef int8 int8_t; typedef int16 int16_t; typedef int int32_t; typedef int64 int64_t;\n"
            .to_owned();
    let (mut c, mut checks) = ("#include <stdint.h>\n#define U\n".to_owned(), String::new());
    let cases = structs.iter().chain(&larger).flat_map(|members| fillers.iter().map(move |filler| (members, filler)));
    for (n, (members, (params, args, values))) in cases.enumerate() {
        let definition = format!("struct S{n} {{ {members} }};\n");
        let head = |name| format!("U struct S{n} {name}{n}({params}U struct S{n} s, U int32_t by, U float times)");
        let (inner, outer) = (head("inner"), head("outer"));
        ispc += &format!(
            "{definition}extern \"C\" {inner};\nexport {outer} {{ s.a += by; return inner{n}({args}s, by, times); }}\n"
        );
        c += &format!("{definition}{outer};\n{inner} {{ s.z = s.z * times + by; return s; }}\n");
        checks += &format!(
            "{{ struct S{n} s = {{.a = 1, .z = 2}}; s = outer{n}({values}s, 3, 4); if (s.a != 4 || s.z != 11) return {n} + 1; }}\n"
        );
    }
    let folder =
        Folder::new("structs", &[("k.ispc", &ispc), ("main.c", &format!("{c}int main(void) {{ {checks} }}"))])?;
    folder.shell(&format!("{COMPILE} k.ispc -o k.o && cc main.c k.o && ./a.out"))?;
    Ok(())
}

/// In a struct of 16 bytes whose second half is padding, that half takes no register, but takes its room on the stack.
#[test]
fn padding_crosses_as_in_c() -> Result {
    let ispc = "#define U uniform
        struct S { int<2> v; };
        export U float early(U S s, U float x) { return s.v.y + x; }
        export U int late(U int a, U int b, U int c, U int d, U int e, U int f, U S s, U int g) { return s.v.y + g; }";
    let c = "#include \"k.h\"
        int main(void) { struct S s = {{{1, 2}}}; return early(s, 3) != 5 || late(0, 0, 0, 0, 0, 0, s, 4) != 6; }";
    let folder = Folder::new("padding", &[("k.ispc", ispc), ("main.c", c)])?;
    folder.shell(&format!("{COMPILE} k.ispc -o k.o -h k.h && cc main.c k.o && ./a.out"))?;
    Ok(())
}

#[test]
fn a_pointer_to_an_soa_type_crosses_as_a_struct() -> Result {
    let ispc = r#"struct Point { float x, y; };
        struct Range { int8 kind; soa<4> Point *start; };
        extern "C" soa<4> Point *uniform next(soa<4> Point *uniform point);
        export uniform float second_y(uniform Range &range) { return next(range.start)->y; }"#;
    let c = "#include \"k.h\"
        struct lanelift_soa_pointer next(struct lanelift_soa_pointer point) { point.position++; return point; }
        int main(void) {
            float block[8] = {1, 2, 3, 4, 5, 6, 7, 8};
            struct Range range = {.start = {block, 2}};
            return second_y(&range) != 8;
        }";
    let folder = Folder::new("soa_pointer", &[("k.ispc", ispc), ("main.c", c)])?;
    folder.shell(&format!("{COMPILE} k.ispc -o k.o -h k.h && cc main.c k.o && ./a.out"))?;
    Ok(())
}

#[test]
fn files_share_functions_and_variables_only_if_they_agree() -> Result {
    let library = "struct Pair { float a, b; }; uniform int calls = 10;
        Pair split(float x) { ++calls; Pair pair = {x, -x}; return pair; }
        export uniform int twice(uniform int n) { return 2 * n; }";
    let user = "struct Pair { float a, b; }; extern uniform int calls;
        Pair split(float x); export uniform int twice(uniform int n);
        export uniform int run() {
            Pair (*uniform pointer)(float) = split;
            float sum = 0;
            if (programIndex > 1) sum = split(programIndex).a - pointer(programIndex).b;
            return twice(reduce_add(sum)) + calls;
        }";
    let main = "int run(void); int main(void) { return run() != 32; }";
    let folder = Folder::new("separate", &[("library.ispc", library), ("user.ispc", user), ("main.c", main)])?;
    folder.shell(&format!(
        "{COMPILE} library.ispc -o library.o && {COMPILE} user.ispc -o user.o && cc main.c *.o && ./a.out"
    ))?;
    assert_error(
        folder.shell("lanelift --target=sse2-i32x8 library.ispc -o library.o && cc main.c *.o"),
        &["split___"],
    );
    Ok(())
}

#[test]
fn print_marks_lanes_that_are_off_and_assert_ignores_them() -> Result {
    let source = r#"export void run(uniform int limit) {
        if (programIndex < 2) {
            print("% % % %\n", limit, 0.5 * programIndex, programIndex == 0, (uniform uint64)-1);
            assert(programIndex < limit);
        }
    }"#;
    let main = "void run(int); int main(int count, char **args) { run(count); }";
    let folder = Folder::new("print", &[("k.ispc", source), ("main.c", main)])?;
    let printed = folder.shell(&format!("{COMPILE} k.ispc -o k.o && cc main.c k.o && ./a.out two"))?;
    let lanes = "[0.000000,0.500000,((1.000000)),((1.500000))] [true,false,_________,_________]";
    assert_eq!(printed, format!("2 {lanes} 18446744073709551615\n"));
    assert_error(folder.shell("./a.out"), &["k.ispc:4:13: Assertion failed: programIndex < limit"]);
    Ok(())
}

/// The program runs on the newer target, and the dispatch object is made from the older one's variables.
#[test]
fn globals_that_hold_addresses_or_the_width_suit_each_target() -> Result {
    let source = "
        float twice(float x) { return 2 * x; }
        static float thrice(float x) { return 3 * x; }
        typedef float (*Step)(float);
        static uniform Step hidden = thrice;
        uniform Step step = twice;
        uniform Step * uniform other = &hidden;
        static uniform int cells[4];
        uniform int * uniform pointer = cells + 1;
        uniform int width = programCount;
        export uniform int run() {
            cells[1] = 7;
            return 100 * (*pointer == 7) + 10 * (width == programCount) + all(step((*other)(programIndex)) == 6 * programIndex);
        }";
    let main = r#"#include <stdio.h>
        int run(void); extern int *pointer; int main(void) { int right = run(); printf("%d %d", right, *pointer); }"#;
    let folder = Folder::new("addresses", &[("k.ispc", source), ("main.c", main)])?;
    folder.shell("lanelift --woff --target=sse2-i32x4,sse4-i32x8 k.ispc -o k.o")?;
    assert_eq!(folder.shell("cc main.c *.o && ./a.out")?, "111 7");
    assert_eq!(folder.shell("cc -shared *.o -o k.so && cc main.c ./k.so && ./a.out")?, "111 7");
    Ok(())
}

#[test]
fn a_varying_global_serves_targets_of_different_widths() -> Result {
    let source = "const int channels = 4; export uniform int run() { return reduce_min(channels); }";
    let main = "int run(void); int main(void) { return run() != 4; }";
    let folder = Folder::new("uneven", &[("k.ispc", source), ("main.c", main)])?;
    folder.shell("lanelift --target=sse2-i32x4,avx2-i32x8 k.ispc -o k.o && cc main.c *.o && ./a.out")?;
    Ok(())
}
