// An unsigned index wraps before it is extended, so its parts are not added as 64-bit numbers.
// targets: avx2-i32x8 sse2-i32x8 avx512skx-x8
// run: wrapped(i32[0..9], u32[0xffffffff*8], 0x80000001, i32[0*16] => [0*8 1..9])
export void wrapped(const uniform int src[], const uniform uint at[], uniform uint big, uniform int dst[]) {
    dst[programIndex] = src[at[programIndex] + 1];
    dst[programCount + programIndex] = src[big + (uint)programIndex + 0x80000000u];
}
