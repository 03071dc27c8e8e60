// Under a mask, the lanes that are off repeat one that is on, whatever their own indices are. No lane is tested, and
// where two lanes store to one place the higher still wins.
// targets: sse2-i32x4 sse4-i32x4 sse4-i32x8 avx1-i32x8 avx2-i32x8 avx2-i32x16 avx512skx-x8
// asm:
// not: cmov
// run: move(i32[2 -99999999 0 2 -5 -1 1 -77777777], f32[10 20 30], f32[0*3] => [12 26 33], 8)
export void move(const uniform int places[], const uniform float from[], uniform float to[], uniform int n) {
    for (uniform int first = 0; first < n; first += programCount) {
        int i = first + programIndex, place = places[min(i, n - 1)];
        if (place >= 0)
            to[place] = from[place] + i;
    }
}
