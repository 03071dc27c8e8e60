//! The `lanelift` command, as build tools drive it. These need the system's `cc`.

use crate::{Result, assert_error};
use std::process::{Command, Stdio};
use std::{env, fs};
use tempfile::TempDir;

const LANELIFT: &str = env!("CARGO_BIN_EXE_lanelift");
const SCALE: &str =
    "export void scale(uniform float a[], uniform int n, uniform float gain) { foreach (i = 0 ... n) a[i] *= gain; }";

/// A temporary folder for one test.
pub(crate) struct Folder(TempDir);

impl Folder {
    pub(crate) fn new(name: &str, files: &[(&str, &str)]) -> Result<Self> {
        let folder = Self(TempDir::with_prefix_in(name, env!("CARGO_TARGET_TMPDIR"))?);
        for (path, text) in files.iter().map(|(name, text)| (folder.0.path().join(name), text)) {
            fs::create_dir_all(path.parent().ok_or("a file has a folder")?)?;
            fs::write(path, text)?;
        }
        Ok(folder)
    }

    /// Runs a line of the shell, and gives what it printed. A failure is an error with its status and its messages.
    pub(crate) fn shell(&self, line: &str) -> Result<String> {
        let line = format!("lanelift() {{ \"$LANELIFT\" \"$@\"; }}; {line}");
        let mut command = Command::new("sh");
        let output = command
            .args(["-c", &line])
            .env("LANELIFT", LANELIFT)
            .env_remove("ISPC_ARGS")
            .current_dir(&self.0)
            .stdin(Stdio::null())
            .output()?;
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if output.status.success() { Ok(text) } else { Err(format!("{}: {text}", output.status).into()) }
    }
}

#[test]
fn cmake_gets_the_files_that_it_expects() -> Result {
    let main = "#include \"k.h\"\n#include <stdio.h>\nint main(void) { float a[] = {1, 2, 3}; scale(a, 3, 2); printf(\"%g\", a[2]); }";
    let folder =
        Folder::new("cmake", &[("k.ispc", "#include <body.isph>"), ("inc/body.isph", SCALE), ("main.c", main)])?;
    folder.shell("lanelift -DX=1 -Imissing -Iother:inc --opt=disable-coalescing -O2 -g --target=sse2,avx2-i32x16 --pic -M -MT k.ispc.o -MF k.d -o k.ispc.o --emit-obj k.ispc -h k.h")?;
    assert_eq!(folder.shell("echo k[._]*")?, "k.d k.h k.ispc k.ispc.o k.ispc_avx2.o k.ispc_sse2.o k_avx2.h k_sse2.h\n");
    assert_eq!(folder.shell("cat k.d")?, "k.ispc.o: k.ispc \\\n inc/body.isph\n");
    assert_eq!(folder.shell("cc -Wall -Werror main.c *.o && cc -shared *.o -o k.so && ./a.out")?, "6");
    assert!(folder.shell("lanelift --version")?.starts_with("lanelift (compatible with ISPC), 1.31.0 ("));
    Ok(())
}

#[test]
fn arguments_come_from_files_and_the_environment() -> Result {
    let files = [
        ("a b.ispc", "A B C"),
        ("outer", "\"a b.ispc\"\r\n@inner"),
        ("inner", "-E -DA=\"x y\" -D B"),
        ("loop", "@loop"),
    ];
    let folder = Folder::new("arguments", &files)?;
    assert!(folder.shell("export ISPC_ARGS='-DC=3 -woff'; lanelift @outer")?.ends_with("\nx y 1 3\n"));
    assert!(
        folder
            .shell("echo TARGET_WIDTH | lanelift - -E --target avx2 --target=sse2-i32x4 --arch=x86_64")?
            .ends_with("\n4\n")
    );
    assert!(folder.shell("lanelift - -E -dM --target-os=windows")?.contains("#define _WIN32 1\n"));
    assert!(folder.shell("lanelift - -E -dM --target-os=x86_64-linux-android")?.contains("#define __ANDROID__ 1\n"));
    assert_error(folder.shell("lanelift - --target-os=x86_64-unknown-linux-gnux32"), &["32-bit pointers"]);
    assert!(
        folder.shell("echo 'export void f() {}' | lanelift - --emit-clif -o K.CLIF && lanelift K.CLIF")?.is_empty()
    );
    assert_error(folder.shell("lanelift @loop"), &["limit of 100"]);
    assert_error(folder.shell("lanelift - --arch=arm"), &["status: 1", "x86-64 and aarch64"]);
    assert_error(folder.shell("lanelift - --target=xelp-x8"), &["xelp-x8", "avx2", "neon"]);
    assert_error(folder.shell("lanelift - --targte=avx2"), &["did you mean `--target"]);
    assert_error(folder.shell("lanelift - --disable-pass=split"), &["can be turned off", "coalesce"]);
    assert_error(folder.shell("lanelift - -o"), &["needs a value"]);
    Ok(())
}

#[test]
fn assembly_comes_in_either_syntax() -> Result {
    let folder = Folder::new("syntax", &[("k.ispc", "export uniform int f(uniform int a[]) { return a[2]; }")])?;
    assert!(folder.shell("lanelift k.ispc --emit-asm --x86-asm-syntax=intel")?.contains("mov eax, [rdi+8]\n"));
    assert!(folder.shell("lanelift k.ispc --emit-asm --x86-asm-syntax=att")?.contains("mov 8(%rdi), %eax\n"));
    Ok(())
}

#[test]
fn odd_paths_survive_in_depfiles_and_guards() -> Result {
    let folder = Folder::new("paths", &[("my $rc/#é.ispc", "#include \"b c.h\""), ("my $rc/b c.h", SCALE)])?;
    let rule = folder
        .shell("lanelift my*/*.ispc -M -MMM list --no-pragma-once -h 'é $*.h' && cc -fsyntax-only -Werror -xc é*")?;
    assert_eq!(rule, "my\\ $$rc/\\#é.o: my\\ $$rc/\\#é.ispc \\\n my\\ $$rc/b\\ c.h\n");
    assert_eq!(folder.shell("cat list")?, "my $rc/#é.ispc\nmy $rc/b c.h\n");
    assert!(folder.shell("cat é*")?.contains("#ifndef ISPC_C3A9____H\n"));
    Ok(())
}

#[test]
fn a_failure_leaves_the_old_output_whole() -> Result {
    let files = [
        ("k.ispc", SCALE),
        ("bad.ispc", "int f() { return x; }\nint g() { return y; }"),
        ("warns.ispc", "#warning hm"),
        ("k.o", "old"),
    ];
    let folder = Folder::new("failure", &files)?;
    assert_error(folder.shell("lanelift bad.ispc -o k.o -h k.h"), &["status: 1", "bad.ispc:1:18", "bad.ispc:2:18"]);
    assert_error(folder.shell("lanelift warns.ispc --werror -o k.o"), &["status: 1", "hm"]);
    assert_error(folder.shell("lanelift k.ispc -o k.o -h missing/k.h"), &["status: 1", "cannot write `missing/k.h`"]);
    assert_error(
        folder.shell("trap '' XFSZ; ulimit -f 0; lanelift k.ispc -o k.o"),
        &["status: 1", "cannot write `k.o`"],
    );
    for flags in ["k.ispc -o k.ispc", "k.ispc -o k.o -M -MF ./k.ispc", "- -h k.ispc"] {
        assert_error(folder.shell(&format!("echo '#include \"k.ispc\"' | lanelift {flags}")), &["is the input"]);
    }
    assert_eq!(folder.shell("cat k.o; echo; ls -A")?, "old\nbad.ispc\nk.ispc\nk.o\nwarns.ispc\n");

    let (reader, writer) = std::io::pipe()?;
    drop(reader);
    let closed =
        Command::new(LANELIFT).args(["k.ispc", "-o", "k.o", "-M"]).current_dir(&folder.0).stdout(writer).output()?;
    assert_eq!((closed.status.code(), folder.shell("cat k.o")?.as_str()), (Some(1), "old"));
    folder
        .shell("lanelift k.ispc -g -o k.o && lanelift k.ispc -g -o /dev/null && lanelift k.ispc -g -o - | cmp - k.o")?;
    Ok(())
}

#[test]
fn headers_and_bindings_compile_whatever_the_names() -> Result {
    let source = "
        enum class { this, self = 7 };
        struct Later;
        struct type { int8 mut; float<3> namespace; varying int64 lanes; Later * uniform fn; class crate[2][3]; bool u32; };
        struct P { float x; int16 y; };
        typedef uniform int (* uniform Callback)(uniform int);
        export uniform int friend(uniform type &match, varying P * uniform p, uniform Callback impl, uniform float m[][4]) {
            return sizeof(uniform type) + match.crate[1][2];
        }";
    let main = "#include \"k.h\"\nint main(void) { struct type t; t.crate[1][2] = self; return friend_(&t, 0, 0, 0) != sizeof t + 7; }";
    let folder = Folder::new("names", &[("k.ispc", source), ("main.c", main)])?;
    folder.shell("lanelift k.ispc --target=sse2 -o k.o -h k.h --emit-rust=k.rs")?;
    folder.shell("cc -Wall -Wextra -Werror main.c k.o && ./a.out")?;
    let rustc = env::var("RUSTC").unwrap_or("rustc".into());
    folder.shell(&format!("'{rustc}' --edition=2024 --crate-type=lib --emit=metadata -D warnings k.rs"))?;
    if folder.shell("cc -fsyntax-only -xc++ /dev/null").is_ok() {
        folder.shell("cc -fsyntax-only -Wall -Wextra -Werror -xc++ -include k.h /dev/null")?;
    } else {
        println!("`cc` does not compile C++, so the header was checked only as C");
    }
    Ok(())
}

#[test]
fn c_fills_in_the_block_that_the_header_declares() -> Result {
    let source = "struct S { int a; }; export uniform int f(uniform int8 x, uniform int out[], uniform S s) { *out = s.a; return x; }";
    let main = "#include \"k.h\"\nint main(void) { struct f_args args = {.x = -3, .s = {5}}; int out; return f(&out, &args) != -3 || out != 5; }";
    let folder = Folder::new("cluster", &[("k.ispc", source), ("main.c", main)])?;
    for (layout, offset) in [("natural", 4), ("uniform-buffer", 16)] {
        let json = folder.shell(&format!(
            "lanelift k.ispc --cluster-args={layout} --target=sse2,avx2 -o k.o -h k.h --emit-reflection"
        ))?;
        let reflection: serde_json::Value = serde_json::from_str(&json)?;
        let expected = serde_json::json!({
            "name": "s", "type": "struct S", "kind": "struct",
            "position": 2, "new_position": 1, "offset": offset, "size": 4,
            "fields": [{"name": "a", "type": "int32_t", "kind": "signed", "offset": 0, "size": 4, "count": 1}],
        });
        assert_eq!(reflection["kernels"][0]["arguments"][2], expected);
        folder.shell("cc -Wall -Werror main.c *.o && ./a.out")?;
    }
    Ok(())
}

#[test]
fn run_reads_and_writes_numpy_files() -> Result {
    let source =
        format!("{SCALE} export uniform int count(uniform float a[]) {{ foreach (i = 0 ... 6) a[i] = i; return 6; }}");
    let folder = Folder::new("run", &[("k.ispc", &source)])?;
    let table = folder.shell("lanelift run k.ispc --kernel count a=@a.npy:2x3 --target=sse2,host")?;
    assert_eq!(table.matches("returned 6").count(), 2, "{table}");
    folder.shell("lanelift run k.ispc --kernel=scale gain=1.5 n=6 a=@a.npy:@b.npy")?;
    let file = npyz::NpyFile::new(fs::File::open(folder.0.path().join("b.npy"))?)?;
    assert_eq!(file.shape(), [2, 3]);
    assert_eq!(file.into_vec::<f32>()?, [0.0, 1.5, 3.0, 4.5, 6.0, 7.5]);
    assert_error(folder.shell("lanelift run k.ispc n=1"), &["scale, count", "--kernel"]);
    assert_error(folder.shell("lanelift run k.ispc --kernel=count a=@k.ispc"), &["not a NumPy array"]);
    assert_error(folder.shell("lanelift run k.ispc --kernel=scale a=@a.npy n=6"), &["`gain`", "not given"]);
    Ok(())
}

#[test]
fn run_explains_the_numpy_files_that_it_cannot_take() -> Result {
    let folder = Folder::new("npy", &[("k.ispc", SCALE)])?;
    let run = |element: &str, is_fortran: &str, shape: &str| {
        let header = format!("{{'descr': {element}, 'fortran_order': {is_fortran}, 'shape': {shape}, }}\n");
        let length = (header.len() as u16).to_le_bytes();
        fs::write(
            folder.0.path().join("a.npy"),
            [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), &[0; 16]].concat(),
        )?;
        folder.shell("lanelift run k.ispc a=@a.npy n=4 gain=2")
    };
    run("'<f4'", "True", "(4,)")?;
    assert_error(run("'<f4'", "True", "(2, 2)"), &["Fortran order"]);
    assert_error(run("'<f4'", "False", "(5,)"), &["cut short"]);
    assert_error(run("'<f4'", "False", "(4294967296, 4294967296)"), &["too large"]);
    assert_error(run("'>f4'", "False", "(4,)"), &["little-endian"]);
    assert_error(run("'<U1'", "False", "(4,)"), &["not numbers"]);
    assert_error(run("[('x', '<f4')]", "False", "(4,)"), &["not numbers"]);
    assert_error(run(&"(".repeat(100), "False", "(4,)"), &["not numbers"]);
    Ok(())
}
