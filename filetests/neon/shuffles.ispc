// Strided accesses become NEON's own shuffles, and need no table.
// asm: neon-i32x4
// check: pairs
// check: uzp1
// check: uzp2
// check: interleave
// check: zip1
// check: zip2
// check: rotated
// check: ext
// check: transposed
// check: trn1
// count: 0 tbl
// run: pairs(f32[0..32], f32[0*16] => [0 6 20 42 72 110 156 210 272 342 420 506 600 702 812 930])
// run: interleave(f32[0..16], f32[0*32] => [0 0 1 2 2 4 3 6 4 8 5 10 6 12 7 14 8 16 9 18 10 20 11 22 12 24 13 26 14 28 15 30])
export void pairs(const uniform float src[], uniform float dst[]) {
    foreach (i = 0 ... 16)
        dst[i] = src[2 * i] * src[2 * i + 1];
}

export void interleave(const uniform float src[], uniform float dst[]) {
    foreach (i = 0 ... 16) {
        float x = src[i];
        dst[2 * i] = x;
        dst[2 * i + 1] = x + x;
    }
}

unmasked float rotated(float x) { return rotate(x, 1); }

unmasked float transposed(float x, float y) { return shuffle(x, y, (programIndex & ~1) + (programIndex & 1) * programCount); }
