// Each operation on matrix tiles is one instruction, and they stay in order. An unrolled counter can name a tile.
// flags: --enable-llvm-intrinsics --target=avx512gnr-x16
// asm:
// regex: R=r[a-z0-9]+
// check: ldtilecfg [$R]
// check: tilezero tmm0
// check: tilezero tmm1
// check: tileloadd tmm2, [$R+$R
// check: tileloaddt1 tmm7, [$R+$R+0x400]
// check: tdpbssd tmm0, tmm2, tmm7
// check: tdpbsud tmm1, tmm7, tmm2
// check: tdpbusd tmm3, tmm4, tmm5
// check: tdpbuud tmm6, tmm5, tmm4
// check: tdpbf16ps tmm0, tmm1, tmm2
// check: tdpfp16ps tmm7, tmm6, tmm5
// check: tilestored [$R+$R
// check: sttilecfg [$R]
// check: tilerelease
#include <amx.isph>
#ifndef ISPC_LLVM_INTRINSICS_ENABLED
#error the flag defines this
#endif

export void all(uniform int8 config[], const uniform int8 a[], uniform float sums[], uniform int stride) {
    amx_tile_loadconfig(config);
    for (uniform int tile = 0; tile < 2; ++tile)
        amx_tile_zero(tile);
    amx_tile_load(2, a, 64);
    amx_tile_load_t1(7, a + 1024, stride);
    amx_dpbssd(0, 2, 7);
    amx_dpbsud(1, 7, 2);
    amx_dpbusd(3, 4, 5);
    amx_dpbuud(6, 5, 4);
    amx_dpbf16ps(0, 1, 2);
    @llvm.x86.tdpfp16ps(7, 6, 5);
    @llvm.x86.tilestored64(7, (uniform int8 *uniform)sums, 64);
    amx_tile_storeconfig(config);
    amx_tile_release();
}
