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
fn a_look_alike_character_is_named() {
    assert_error(Compiler::new().jit("void f() { print(“x”); }"), &["typographic quote", ":1:18"]);
    assert_error(Compiler::new().jit("uniform\u{a0}int x;"), &["no-break space", "U+00A0"]);
    assert_error(Compiler::new().jit("uniform int x = 2 – 1;"), &["typographic dash"]);
}

#[test]
fn a_name_with_a_nul_is_refused() {
    for name in ["a\0b", "a_x00_b"] {
        let text = format!("; A table.\n;; data %table size=8 pointer=0:%{name}:0");
        assert_error(Compiler::new().compile(Source::clif(text)), &["NUL", ":2:"]);
    }

    assert_error(Compiler::new().compile(Source::ispc(CLEAN).named("a\0b")), &["NUL"]);
}
