// When the left side holds in every lane, the loop goes on without a test of the whole condition.
// run: count(i32[1*8], i32[0*8], i32[0], i32[0*8] => [0*8], 3)
// run: count(i32[1 0 1 0 0 1 0 0], i32[9 0 9 1 0 9 1 1], i32[0 5], i32[0*8] => [0 3 0 0 3 0 0 0], 3)
// targets: avx2-i32x8 sse2-i32x8 avx512skx-x8
export void count(const uniform int a[], const uniform int at[], const uniform int table[], uniform int out[], uniform int n) {
    int i = programIndex;
    for (uniform int k = 0; k < n; ++k) {
        if (a[i] > 0 || table[at[i]] > 0)
            continue;
        out[i] += 1;
    }
}
