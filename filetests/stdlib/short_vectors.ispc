// The math of `short_vec.isph` works on all elements of a uniform vector at once, under any mask.
// asm:
// check: bounds:
// not: ss xmm
// check: vsqrtps xmm
// check: masked:
// run: bounds(f32[1 16 4 25], f32[9 9 9 9] => [3 4 3 5])
// run: masked(f32[0*5] => [0 0 0 21 21], 5)
#include "short_vec.isph"

export void bounds(const uniform float<4> &a, uniform float<4> &b) { b = sqrt(max(a, b)); }

export void masked(uniform float out[], uniform int n) {
    foreach (i = 0 ... n) {
        if (i > 2) {
            uniform int<5> v = {-1, 2, -3, 4, -11};
            uniform int<5> magnitudes = abs(v);
            out[i] = magnitudes[0] + magnitudes[1] + magnitudes[2] + magnitudes[3] + magnitudes[4];
        }
    }
}
