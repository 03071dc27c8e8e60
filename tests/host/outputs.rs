//! The command never loses a file: not an input to an output, nor one output to another.

use crate::command::Folder;
use crate::{Result, assert_error};

const FILES: [(&str, &str); 4] = [
    ("k.ispc", "#include \"gain.isph\"\nexport uniform int gain() { return GAIN; }"),
    ("gain.isph", "#define GAIN 2"),
    ("flags", "--target=sse2"),
    ("sub/old", "old"),
];

#[test]
fn two_outputs_cannot_be_one_file() -> Result {
    let folder = Folder::new("two_outputs", &FILES)?;
    folder.shell("ln -s sub linked && ln -s new dangling && ln sub/old hard")?;
    let before = folder.shell("ls -AR")?;
    for flags in [
        "-o x -h x",
        "-o x -h ./sub/../x",
        "-o sub/x --emit-rust=linked/x",
        "-o new -MMM dangling",
        "-o sub/old --emit-reflection=hard",
        "-o x -M -MF x",
        "-o x.o -h x_avx2.o --target=sse2,avx2",
        "-h sub/old -M >>sub/old",
    ] {
        assert_error(folder.shell(&format!("lanelift k.ispc {flags}")), &["status: 1", "two outputs"]);
    }
    assert_eq!(folder.shell("ls -AR")?, before);
    assert_eq!(folder.shell("cat sub/old")?, "old");

    folder.shell("lanelift k.ispc -o /dev/null -h /dev/null && lanelift k.ispc -E -M >text && grep GAIN -v text")?;
    assert_eq!(folder.shell("lanelift k.ispc -MMM dangling && test -L dangling && cat new")?, "k.ispc\ngain.isph\n");
    Ok(())
}

#[test]
fn an_output_cannot_be_an_input() -> Result {
    let folder = Folder::new("output_is_input", &FILES)?;
    folder.shell("ln -s gain.isph soft && ln k.ispc hard && cp k.ispc k_avx2.o")?;
    for arguments in [
        "k.ispc -h soft",
        "k.ispc -o hard",
        "k.ispc @flags -o sub/../flags",
        "k_avx2.o -o k.o --target=sse2,avx2",
        "- -o k.ispc <k.ispc",
        "k.ispc -E >>gain.isph",
    ] {
        assert_error(folder.shell(&format!("lanelift {arguments}")), &["status: 1", "is the input"]);
    }
    for (name, text) in FILES {
        assert_eq!(folder.shell(&format!("cat {name}"))?, text);
    }
    Ok(())
}

#[test]
fn only_the_default_target_of_a_rule_is_escaped() -> Result {
    let folder = Folder::new("rule_targets", &FILES)?;
    assert!(folder.shell("lanelift k.ispc -M -MT '$(OUT)/k.o k.h'")?.starts_with("$(OUT)/k.o k.h: k.ispc"));
    assert!(folder.shell("lanelift k.ispc -M -o 'a $b.o'")?.starts_with("a\\ $$b.o: k.ispc"));
    Ok(())
}

#[test]
fn the_help_lists_the_architectures() -> Result {
    let folder = Folder::new("help", &FILES)?;
    assert!(folder.shell("lanelift --help")?.contains(" --arch={x86-64, aarch64} "));
    folder.shell("lanelift k.ispc --arch=x86-64 --arch x86_64")?;
    Ok(())
}
