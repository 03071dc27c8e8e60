// Each scatter is finished, from the lowest lane to the highest, before the next begins.
// targets: avx2-i32x8 sse2-i32x8 avx512skx-x8
// run: overlap(i32[0*9] => [0 100 101 102 103 104 105 106 107], i32[0..8])
// run: same_place(i32[0] => [7], i32[0*8])
export void overlap(uniform int dst[], const uniform int at[]) {
    int j = at[programIndex];
    dst[j] = programIndex;
    dst[j + 1] = 100 + programIndex;
}

export void same_place(uniform int dst[], const uniform int at[]) {
    dst[at[programIndex]] = programIndex;
}
