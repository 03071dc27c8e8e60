// A varying value bypasses the caches if its address is aligned, and is stored all the same if it is not.
// asm:
// check: vmovntps
// sameln: ymm
// asm: sse2-i32x4
// check: movntps
// asm: avx512skx-x16
// check: vmovntps
// sameln: zmm
// run: fill(f32[0*64] => [0..64], 0)
// run: fill(f32[7*65] => [0..64 7], 0)
// run: fill(f32[7*65] => [7 0..64], 1)
export void fill(uniform float dst[], uniform int first) {
    for (uniform int i = 0; i < 64; i += programCount)
        streaming_store(dst + first + i, (float)(i + programIndex));
}
