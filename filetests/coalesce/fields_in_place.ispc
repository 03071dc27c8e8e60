// Each field is read before it is written, so the groups form whether or not the arrays are one, with no test.
// remarks:
// check: coalesced 2 scatters
// check: coalesced 2 gathers
// after: version_loops
// not: icmp.i64 ne
// run: scale(f32[0*18] => [0 3 4 9 8 15 12 21 16 27 20 33 24 39 28 45 32 51], f32[0..18], 9)
export void scale(uniform float to[], const uniform float from[], uniform int n) {
    foreach (i = 0 ... n) {
        to[2 * i] = 2 * from[2 * i];
        to[2 * i + 1] = 3 * from[2 * i + 1];
    }
}
