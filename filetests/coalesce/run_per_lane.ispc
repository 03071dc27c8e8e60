// Neighbours at a varying index are short loads and a transpose.
// remarks:
// check: coalesced 4 gathers into 8 loads (8 x 4-wide)
// check: coalesced 4 scatters into 8 stores (8 x 4-wide)
// run: load(i32[0..40], i32[5 0 9 3 9 1 7 2 8 4 6], i32[0*11] => [220 20 380 140 380 60 300 100 340 180 260], 11)
// run: store(i32[0*40] => [10 11 12 13 50 51 52 53 70 71 72 73 30 31 32 33 90 91 92 93 0 1 2 3 100 101 102 103 60 61 62 63 80 81 82 83 40 41 42 43], i32[5 0 9 3 9 1 7 2 8 4 6], 11)
export void load(const uniform int src[], const uniform int at[], uniform int dst[], uniform int n) {
    foreach (i = 0 ... n) {
        int j = at[i];
        dst[i] = src[4 * j] + 2 * src[4 * j + 1] + 3 * src[4 * j + 2] + 4 * src[4 * j + 3];
    }
}

export void store(uniform int dst[], const uniform int at[], uniform int n) {
    foreach (i = 0 ... n) {
        int j = at[i];
        for (uniform int k = 0; k < 4; ++k)
            dst[4 * j + k] = 10 * i + k;
    }
}
