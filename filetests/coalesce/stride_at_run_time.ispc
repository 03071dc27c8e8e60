// Each lane's index is multiplied by the stride in a scalar register, so no vector of 64-bit products is made.
// flags: --addressing=64 --no-internal-export-functions
// asm:
// not: vpmuludq
// run: pick(i32[0..30], 12, u32[9 0 3 1 2 8 7 7] => [27 0 9 3 6 24 21 21])
// targets: avx2-i32x8 sse2-i32x8 avx512skx-x8
export void pick(const uniform int data[], uniform int64 stride, uniform uint32 at[]) {
    at[programIndex] = *(const uniform int *)((const uniform uint8 *uniform)data + stride * (int64)at[programIndex]);
}
