//! Compiling for Arm from any host, and the results in which Arm's own instructions would differ from x86's.

use crate::{Result, assert_error};
use lanelift::{Compiler, Target};
use object::{Architecture, BinaryFormat, Object, ObjectSection};

const KERNEL: &str = "
    static const uniform float weights[4] = {1, 2, 3, 4};
    uniform int calls;
    export void weigh(uniform float a[], uniform int n) { calls++; foreach (i = 0 ... n) a[i] *= weights[n & 3]; print(\"%\", n); }";

#[test]
fn each_system_gets_its_format_and_relocations() -> Result {
    let systems = [
        ("linux", BinaryFormat::Elf),
        ("aarch64-linux-android", BinaryFormat::Elf),
        ("aarch64-apple-darwin", BinaryFormat::MachO),
        ("ios", BinaryFormat::MachO),
    ];
    for (system, format) in systems {
        let target = "neon-i32x8".parse::<Target>()?.with_os(system)?;
        let objects = Compiler::new().target(target).verify(true).debug_info(true).compile(KERNEL)?;
        let file = object::File::parse(objects.files()[0].bytes())?;
        assert_eq!((file.architecture(), file.format()), (Architecture::Aarch64, format));
        // A call, and two each for an address and for an entry of the global offset table.
        let code = file.section_by_name(".text").ok_or("no code")?;
        let mut kinds: Vec<_> = code.relocations().map(|(_, relocation)| format!("{:?}", relocation.flags())).collect();
        kinds.sort();
        kinds.dedup();
        assert_eq!(kinds.len(), 5, "{system}: {kinds:?}");
        assert!(file.section_by_name(".eh_frame").is_some() && file.section_by_name(".debug_line").is_some());
    }
    Ok(())
}

#[test]
fn a_target_and_a_system_must_have_one_architecture() -> Result {
    let (neon, avx2): (Target, Target) = ("neon".parse()?, "avx2".parse()?);
    assert_error(neon.with_os("x86_64-apple-darwin"), &["neon-i32x4", "x86-64"]);
    assert_error(avx2.with_os("aarch64-unknown-linux-gnu"), &["avx2-i32x8", "aarch64"]);
    assert_error(neon.with_os("windows"), &["not supported on `windows`"]);
    assert_error(avx2.with_os("ios"), &["not supported on `ios`"]);
    assert_error(neon.with_os("aarch64_be-unknown-linux-gnu"), &["only those are supported"]);
    assert_error(neon.tuned_for("znver3"), &["cannot run"]);
    assert_error(avx2.tuned_for("apple-a14"), &["cannot run"]);
    assert_error(Compiler::new().targets([avx2, neon]).compile(KERNEL), &["no program can choose"]);
    Ok(())
}

#[cfg(all(feature = "cli", unix))]
#[test]
fn any_flag_that_names_arm_chooses_neon() -> Result {
    let folder = crate::command::Folder::new("arm", &[])?;
    let choices = [
        "--arch=aarch64",
        "--target=neon-i32x4",
        "--arch=aarch64 --target=neon-i32x4 --cpu=generic",
        "--cpu=cortex-a57",
        "--target-os=aarch64-apple-darwin",
        "--target-os=ios",
    ];
    for flags in choices {
        let macros = folder.shell(&format!("lanelift - -E -dM {flags}"))?;
        for wanted in ["ISPC_TARGET_NEON 1", "__aarch64__ 1", "TARGET_WIDTH 4"] {
            assert!(macros.contains(&format!("#define {wanted}\n")), "{flags} does not give {wanted}");
        }
        assert!(!macros.contains("__x86_64__"), "{flags}");
    }
    assert_error(folder.shell("lanelift - --arch=aarch64 --target=avx2"), &["avx2-i32x8", "not for aarch64"]);
    assert_error(folder.shell("lanelift - --arch=x86-64 --target=neon"), &["neon-i32x4", "not for x86-64"]);
    Ok(())
}

/// The language leaves these open, but programs count on what x86 gives.
#[test]
fn edge_cases_give_the_results_of_x86() -> Result {
    let source = "
        export void edges(const uniform float x[], const uniform int counts[], uniform int out[][8]) {
            foreach (i = 0 ... 4) {
                out[i][0] = (int)x[i];
                out[i][1] = (int)(double)x[i] ^ (int)((double)x[i] * 1.0000001d);
                out[i][2] = (uint)x[i];
                out[i][3] = (int64)x[i] >> 32;
                out[i][4] = intbits(min(x[i], 1.0f));
                out[i][5] = intbits(max(1.0f, x[i]));
                out[i][6] = 0x100 << counts[i];
            }
            for (uniform int i = 0; i < 4; i++)
                out[i][7] = (uniform int)x[i];
        }";
    let (x, counts) = ([f32::NAN, 3e9, -1e30, -2.5], [1, 32, -1, 256]);
    let (least, bits) = (i32::MIN, |number: f32| number.to_bits().cast_signed());
    let expected = [
        [least, 0, least, least, bits(1.0), bits(f32::NAN), 0x200, least],
        [least, 0, 3_000_000_000u32.cast_signed(), 0, bits(1.0), bits(3e9), 0, least],
        [least, 0, least, least, bits(-1e30), bits(1.0), 0, least],
        [-2, 0, -2, -1, bits(-2.5), bits(1.0), 0, -2],
    ];
    // AVX-512 has conversions to unsigned integers, which give other numbers out of range.
    let is_compared = |target: &Target| target.is_supported() && target.to_string().ends_with("-i32x4");
    for target in Target::all().filter(is_compared) {
        let module = Compiler::new().target(target).jit(source)?;
        let kernel = module.kernel::<fn(*const f32, *const i32, *mut [i32; 8])>("edges")?;
        let mut out = [[0; 8]; 4];
        // SAFETY: each array has four elements.
        unsafe { kernel.call(x.as_ptr(), counts.as_ptr(), out.as_mut_ptr()) };
        assert_eq!(out, expected, "on {target}");
    }
    Ok(())
}
