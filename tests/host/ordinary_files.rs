//! Sources as editors really save them.

use crate::{Result, assert_error};
use lanelift::{Compiler, Source};

const CLEAN: &str = "// Scales.\n#define GAIN \\\n    3\nexport void f(uniform int a[]) {\n    /* each lane */\n    a[programIndex] *= GAIN;\n}\n";

fn object(bytes: &[u8]) -> Result<Vec<u8>> {
    Ok(Compiler::new().compile(Source::read("k.ispc", bytes)?)?.files()[0].bytes().into())
}

#[test]
fn every_way_to_save_a_file_gives_the_same_object() -> Result {
    let utf16 =
        |order: fn(u16) -> [u8; 2]| format!("\u{feff}{CLEAN}").encode_utf16().flat_map(order).collect::<Vec<_>>();
    let variants = [
        ("CRLF", CLEAN.replace('\n', "\r\n").into_bytes()),
        ("CR", CLEAN.replace('\n', "\r").into_bytes()),
        ("a byte order mark", format!("\u{feff}{CLEAN}").into_bytes()),
        ("UTF-16LE", utf16(u16::to_le_bytes)),
        ("UTF-16BE", utf16(u16::to_be_bytes)),
        ("no final newline", CLEAN.trim_end().into()),
        ("tabs and form feeds", CLEAN.replace("    ", "\t").replace("export", "\x0cexport").into_bytes()),
        ("spaces at the ends of lines", CLEAN.replace('\n', "  \n").into_bytes()),
        ("accents in comments", CLEAN.replace("each", "“chaque” é").into_bytes()),
        (
            "Latin-1 in comments",
            CLEAN.bytes().map(|byte| if byte == b'h' || byte == b'.' { 0xe9 } else { byte }).collect(),
        ),
    ];
    for (name, bytes) in variants {
        assert!(object(&bytes).map_err(|error| format!("{name}: {error}"))? == object(CLEAN.as_bytes())?, "{name}");
    }
    Ok(())
}

#[test]
fn every_way_to_save_clif_gives_the_same_kernel() -> Result {
    const CLIF: &str = "; Gives seven.\n;; function %unused local\nfunction %unused() {\nblock0:\n    return\n}\n\
        function %seven() -> i32 {\nblock0:\n    v0 = iconst.i32 7 ; a comment\n    return v0\n}\n";
    let utf16 = format!("\u{feff}{}", CLIF.replace('\n', "\r")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [CLIF.replace('\n', "\r"), CLIF.replace('\n', "\r\n"), format!("\u{feff}{CLIF}")];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let module = Compiler::new().jit(Source::read("k.clif", &bytes[..])?)?;
        assert_eq!(module.reflection().count(), 1);
        // SAFETY: the kernel touches no memory.
        assert_eq!(unsafe { module.kernel::<fn() -> i32>("seven")?.call() }, 7);
    }
    assert_error(Compiler::new().jit(Source::clif(CLIF.replace('\n', "\r").replace("v0 =", "v0 ?"))), &[":9:"]);
    Ok(())
}

#[test]
fn a_name_that_only_spells_a_nul_is_plain_text() -> Result {
    let text = "function %a_x00_b() -> i32 {\nblock0:\n    v0 = iconst.i32 7 ; %a_x00_b %\0\n    return v0\n}";
    let (printed, _) = Compiler::new().clif(Source::clif(text))?;
    let module = Compiler::new().jit(Source::clif(printed))?;
    // SAFETY: the kernel touches no memory.
    assert_eq!(unsafe { module.kernel::<fn() -> i32>("a_x00_b")?.call() }, 7);
    Ok(())
}

#[test]
fn a_look_alike_character_is_named() {
    assert_error(Compiler::new().jit("void f() { print(“x”); }"), &["typographic quote", ":1:18"]);
    assert_error(Compiler::new().jit("uniform\u{a0}int x;"), &["no-break space", "U+00A0"]);
    assert_error(Compiler::new().jit("uniform int x = 2 – 1;"), &["typographic dash"]);
}

#[test]
fn a_name_with_a_nul_is_refused() {
    let text = "; A table.\n;; data %table size=8 pointer=0:%a\0b:0";
    assert_error(Compiler::new().compile(Source::clif(text)), &["NUL", ":2:"]);
    assert_error(Compiler::new().compile(Source::clif("\nfunction %a\0b() {\nblock0:\nreturn\n}")), &[":2:"]);
    assert_error(Compiler::new().compile(Source::ispc(CLEAN).named("a\0b")), &["NUL"]);
}
