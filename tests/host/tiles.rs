//! Matrix tiles: what is refused, and products where the processor has them.

use crate::Result;
use lanelift::Compiler;

fn refusal(target: &str, intrinsics: bool, body: &str) -> String {
    let source = format!("#include <amx.isph>\nexport void f(uniform int8 a[], uniform int n) {{ {body} }}");
    let compiler = Compiler::new().target(target.parse().unwrap()).llvm_intrinsics(intrinsics);
    compiler.compile(source.as_str()).err().map(|error| error.to_string()).unwrap_or_default()
}

#[test]
fn a_wrong_use_of_tiles_is_an_error_at_its_line() {
    let cases = [
        ("avx512spr", "amx_tile_zero(8);", "there is no tile 8"),
        ("avx512spr", "amx_tile_zero(n);", "known at compile time"),
        ("avx512spr", "amx_tile_zero(programIndex);", "uniform"),
        ("avx512spr", "amx_dpbssd(1, 2, 1);", "names tile 1 twice"),
        ("avx512spr", "amx_dpfp16ps(0, 1, 2);", "came with `avx512gnr`"),
        ("avx512icl", "amx_tile_release();", "came with `avx512spr`"),
        ("avx10.2nvl", "amx_tile_release();", "came with `avx512spr`"),
        ("avx512spr", "@llvm.x86.tileloadd64(0, a);", "takes 3 arguments, not 2"),
        ("avx2", "n = @llvm.ctpop.i32(n);", "`@llvm.ctpop.i32` is not supported"),
    ];
    for (target, body, expected) in cases {
        let message = refusal(target, true, body);
        assert!(message.contains(expected) && message.contains(":2:"), "{body}: {message}");
    }
    assert!(refusal("avx512spr", false, "@llvm.x86.tilerelease();").contains("needs `--enable-llvm-intrinsics`"));
    assert_eq!(refusal("avx512spr", false, "amx_tile_load(0, a, n);"), "");
}

/// Multiplies a tile of 16 rows of 64 bytes by another, as signed bytes and as `bfloat16`s.
const PRODUCTS: &str = "
    #include <amx.isph>
    export void multiply(const uniform int8 a[], const uniform int8 b[], uniform int whole[], uniform float real[]) {
        uniform int8 config[64] = {1};
        for (uniform int tile = 0; tile < 4; ++tile) {
            config[16 + 2 * tile] = 64;
            config[48 + tile] = 16;
        }
        amx_tile_loadconfig(config);
        amx_tile_load(2, a, 64);
        amx_tile_load(3, b, 64);
        amx_tile_zero(0);
        amx_tile_zero(1);
        amx_dpbssd(0, 2, 3);
        amx_dpbf16ps(1, 2, 3);
        amx_tile_store(0, whole, 64);
        amx_tile_store(1, real, 64);
        amx_tile_release();
    }";

#[test]
fn a_product_of_tiles_is_that_of_scalars() -> Result {
    let module = match Compiler::new().verify(true).jit(PRODUCTS) {
        Ok(module) => module,
        Err(error) => {
            assert!(error.to_string().contains("matrix tiles"), "{error}");
            println!("skipped: this processor has no matrix tiles");
            return Ok(());
        }
    };
    // Small whole numbers, whose sums are exact in any order.
    let mut random = fastrand::Rng::with_seed(1);
    let numbers = [(); 2].map(|()| [(); 512].map(|()| f32::from(random.i8(-9..9))));
    let [a, b] = numbers.map(|tile| {
        tile.iter().flat_map(|x| ((x.to_bits() >> 16) as u16).to_le_bytes()).map(|byte| byte as i8).collect::<Vec<_>>()
    });
    let (mut whole, mut real) = ([0i32; 256], [0f32; 256]);
    let multiply = module.kernel::<fn(*const i8, *const i8, *mut i32, *mut f32)>("multiply")?;
    // SAFETY: each array has the 1,024 bytes of a tile.
    unsafe { multiply.call(a.as_ptr(), b.as_ptr(), whole.as_mut_ptr(), real.as_mut_ptr()) };
    for (row, column) in (0..16).flat_map(|row| (0..16).map(move |column| (row, column))) {
        // Each word of the second tile holds neighbours along the sum.
        let of_bytes = |k: usize| i32::from(a[64 * row + k]) * i32::from(b[64 * (k / 4) + 4 * column + k % 4]);
        let of_floats = |k: usize| numbers[0][32 * row + k] * numbers[1][32 * (k / 2) + 2 * column + k % 2];
        assert_eq!(whole[16 * row + column], (0..64).map(of_bytes).sum::<i32>());
        assert_eq!(real[16 * row + column], (0..32).map(of_floats).sum::<f32>());
    }
    Ok(())
}
