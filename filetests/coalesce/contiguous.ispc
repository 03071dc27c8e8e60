// `a[i]` in a foreach is one vector load, and the tail is one masked load.
// flags: --opt=disable-loop-unroll
// after: coalesce
// not: gather
// count: 1 = load.f32x8
// count: 1 ; masked_load
// run: twice(f32[0..19], f32[0*19] => [0 2 4 6 8 10 12 14 16 18 20 22 24 26 28 30 32 34 36], 19)
export void twice(const uniform float src[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n)
        dst[i] = 2 * src[i];
}
