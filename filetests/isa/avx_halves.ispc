// AVX has wide floats but narrow integers. A chain of integer operations is cut once and joined once.
// flags: --no-internal-export-functions
// asm: avx1-i32x8
// count: 1 vextractf128
// count: 1 vinsertf128
// check: vpmulld xmm
// check: vcvtdq2ps ymm
// targets: avx1-i32x8
// run: squares(i32[0..8], f32[0*8] => [0 1 3 6 10 15 21 28])
export void squares(uniform int from[], uniform float to[]) {
    int x = from[programIndex];
    to[programIndex] = (x * x + x) >> 1;
}
