// A gather gains little from a full mask, so a function that is made of them has only one body.
// after: version_mask
// count: 9 ; gather
// targets: avx2-i32x8 sse2-i32x8 avx512skx-x8
// run: hops(i32[1 2 3 4 5 6 7 0], i32[0*8] => [1 2 3 4 5 6 7 0])
noinline void hop(const uniform int t[], int &at) {
    at = t[t[t[t[t[t[t[t[t[at]]]]]]]]];
}

export void hops(const uniform int table[], uniform int out[]) {
    int at = programIndex;
    hop(table, at);
    out[programIndex] = at;
}
