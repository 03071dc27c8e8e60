// A vector that is put together from neighbouring scalars is loaded or computed whole.
// asm:
// check: listed:
// not: vinsertps
// check: doubled:
// not: vinsertps
// not: vaddss
// check: overwritten:
// run: listed(f32[1 2 3 4], f32[0*4] => [16 9 4 1])
// run: doubled(f32[1 2 3 4 5 6], f32[0*4] => [25 49 81 0])
// run: overwritten(f32[1 2 3 4] => [1 2 0 4], f32[0*4] => [1 4 0 16], 2)
export void listed(const uniform float p[], uniform float<4> *uniform dst) {
    uniform float<4> v = {p[3], p[2], p[1], p[0]};
    *dst = v * v;
}

export void doubled(const uniform float p[], uniform float<3> *uniform dst) {
    uniform float<3> v = {p[0] + p[3], p[1] + p[4], p[2] + p[5]};
    *dst = v * v;
}

// The store may change either the loads before it or those after it.
export void overwritten(uniform float p[], uniform float<4> *uniform dst, uniform int i) {
    uniform float x = p[0], y = p[1];
    p[i] = 0;
    uniform float<4> v = {x, y, p[2], p[3]};
    *dst = v * v;
}
