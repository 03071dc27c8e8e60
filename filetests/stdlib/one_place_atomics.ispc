// The gang updates one place once, and each lane gets what it would have if the lanes had taken turns.
// targets: sse2-i32x8 sse4-i32x8 avx1-i32x8 avx2-i32x8 avx512skx-x8
// run: words(i32[9 0 7 8 0 3 5 0], i64[20 4 15 16 1 42] => [3 9 0 31 1 5],
//     i64[0*48] => [20 0 9 7 0 7 3 0  4 0 9 9 0 9 9 0  15 0 9 1 0 0 0 0  16 0 25 31 0 31 31 0  1 0 8 15 0 7 4 0  42 0 9 7 0 8 3 0])
// run: floats(f32[9 0 7 8 0 3 5 0], f32[1 8 1] => [33 3 -31], f32[0*24] => [1 0 10 17 0 25 28 0  8 0 8 7 0 7 3 0  1 0 -8 -15 0 -23 -26 0])
export void words(const uniform int a[], uniform int64 places[], uniform int64 old[][8]) {
    int64 x = a[programIndex];
    if (x != 0) {
        old[0][programIndex] = atomic_min_local(&places[0], x);
        old[1][programIndex] = atomic_max_local(&places[1], x);
        old[2][programIndex] = atomic_and_local(&places[2], x);
        old[3][programIndex] = atomic_or_local(&places[3], x);
        old[4][programIndex] = atomic_xor_local(&places[4], x);
        old[5][programIndex] = atomic_swap_global(&places[5], x);
    }
}

export void floats(const uniform float a[], uniform float places[], uniform float old[][8]) {
    float x = a[programIndex];
    if (x != 0) {
        old[0][programIndex] = atomic_add_global(&places[0], x);
        old[1][programIndex] = atomic_min_global(&places[1], x);
        old[2][programIndex] = atomic_subtract_local(&places[2], x);
    }
}
