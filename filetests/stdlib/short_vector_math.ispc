// The elements of a uniform short vector are computed at once, also under a mask and where they outnumber the gang.
// asm:
// check: roots:
// not: sqrtss
// check: vsqrtps
// run: roots(f32[1 4 9 16], f32[0*4] => [1 2 3 4])
// run: bounded(i32[-5 0 5 10 15 20 25], i32[0*5] => [0 70 0 70 0], 5)
#include "short_vec.isph"

export void roots(const uniform float<4> &v, uniform float<4> &out) { out = sqrt(v); }

export void bounded(const uniform int values[], uniform int out[], uniform int n) {
    uniform int<7> v, low = 0, high = 20;
    for (uniform int k = 0; k < 7; k++)
        v[k] = values[k];
    foreach (i = 0 ... n) {
        if (i % 2 == 1) {
            uniform int<7> kept = clamp(v, low, high);
            out[i] = kept[0] + kept[2] + kept[3] + kept[4] + kept[5] + kept[6];
        }
    }
}
