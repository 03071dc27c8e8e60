// A filter's loads overlap, so those between two others are shuffles of them.
// flags: --gangs-at-once=1
// after: overlapping_loads
// check: shuffle_1_2_3_8_5_6_7_12.
// check: shuffle_1_2_9_10_5_6_13_14.

// run: five(f32[0..23], f32[0*19] => [10 15 20 25 30 35 40 45 50 55 60 65 70 75 80 85 90 95 100], 19)
export void five(const uniform float a[], uniform float out[], uniform int n) {
    foreach (i = 0 ... n)
        out[i] = a[i + 2] + a[i] + a[i + 1] + a[i + 3] + a[i + 4];
}

// run: three(i32[0..21], i32[0*19] => [3 6 9 12 15 18 21 24 27 30 33 36 39 42 45 48 51 54 57], 19)
export void three(const uniform int a[], uniform int out[], uniform int n) {
    foreach (i = 0 ... n)
        out[i] = a[i + 1] + a[i] + a[i + 2];
}
