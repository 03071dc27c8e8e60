// A cheap arm that cannot trap runs without a test. One with a uniform effect keeps its test.
// after: uniform_params
// not: brif
// check: select
// check: any
// check: brif
// run: fold(i32[1 -2 3 -4 5 6 7 -8] => [1 7 3 13 5 6 7 25]) == 0
// targets: avx2-i32x8 sse2-i32x8 avx512skx-x8
export uniform int fold(uniform int a[]) {
    uniform int seen = 0;
    foreach (i = 0 ... 8) {
        int x = a[i];
        if (x < 0)
            x = 1 - 3 * x;
        a[i] = x;
        if (x > 100)
            seen = a[1000];
    }
    return seen;
}
