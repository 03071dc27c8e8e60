// An unsigned index gives plain loads too. In the tail, the first lane that is on places them.
// after: coalesce
// not: gather
// run: previous(f32[0..11], 0, f32[9*11] => [9 0 1 2 3 4 5 6 7 8 9], 11)
export void previous(const uniform float a[], uniform uint32 start, uniform float out[], uniform int n) {
    foreach (i = 0 ... n)
        if (i > 0)
            out[i] = a[start + i - 1];
}
