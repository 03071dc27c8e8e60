// Any constant offsets are wide loads, and a repeated element is loaded once.
// remarks:
// check: coalesced 1 gather into 1 load (1 x 8-wide)
// not: kept
// targets: avx2-i32x8 sse4-i32x8 avx512skx-x8
// run: reversed(i32[0..8], i32[0*8] => [7 6 5 4 3 2 1 0])
// run: repeated(i32[0..4], i32[0*8] => [0 0 1 1 2 2 3 3])
export void reversed(const uniform int src[], uniform int dst[]) {
    foreach (i = 0 ... 8)
        dst[i] = src[7 - i];
}

export void repeated(const uniform int src[], uniform int dst[]) {
    foreach (i = 0 ... 8)
        dst[i] = src[i / 2];
}
