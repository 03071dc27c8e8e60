// Masked stores have a scalar path for one lane, and leave the other lanes alone on every path.
// run: mark(i32[0 0 0 0 0 7 0 0], i32[9*24] => [9 9 9 9 9 7 9 9  9 9 9 9 9 8 9 9  9 9 9 9 9 14 9 9])
// run: mark(i32[1 0 0 0 0 7 0 0], i32[9*24] => [1 9 9 9 9 7 9 9  2 9 9 9 9 8 9 9  2 9 9 9 9 14 9 9])
// run: mark(i32[0*8], i32[9*24] => [9*24])
// targets: avx2-i32x8 sse2-i32x8 avx512skx-x8
export void mark(const uniform int a[], uniform int out[]) {
    int x = a[programIndex];
    if (x != 0) {
        out[programIndex] = x;
        out[programCount + programIndex] = x + 1;
        out[2 * programCount + programIndex] = x * 2;
    }
}
