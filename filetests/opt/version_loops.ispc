// Behind a test that the pointers differ, the gain is loaded before the loop, and the gathers are made as one.
// asm:
// check: cmp
// check: vbroadcastss
// check: .L0:
// not: vbroadcastss
// not: gather
// check: .L0
// run: swap(f32[0*20] => [2 0 6 4 10 8 14 12 18 16 22 20 26 24 30 28 34 32 38 36], f32[0..20], f32[2], 10)
export void swap(uniform float to[], const uniform float from[], const uniform float gain[], uniform int n) {
    foreach (i = 0 ... n) {
        to[2 * i + 1] = gain[0] * from[2 * i];
        to[2 * i] = gain[0] * from[2 * i + 1];
    }
}
