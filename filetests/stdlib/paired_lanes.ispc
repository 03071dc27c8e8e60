// Lanes that are computed with leave their vector two at a time, and those of a load are loaded by themselves.
// targets: sse2-i32x8 avx2-i32x8 avx512skx-x8
// asm:
// not: pextrd
// run: tally(i32[-2 -1 -1 0 -2 1 1 -1], i32[1..9], i32[0*4] => [6 13 4 13])
export void tally(const uniform int keys[], const uniform int weights[], uniform int sums[]) {
    atomic_add_local(sums + 2 + (keys[programIndex] << 1 >> 1), weights[programIndex]);
}
