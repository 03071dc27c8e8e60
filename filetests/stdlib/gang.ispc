// Reductions and scans see only the lanes that are on, while shuffles read any lane.
// targets: sse2-i32x8 avx1-i32x8 avx2-i32x8 avx512skx-x8
// run: reduce(i32[5 -1 7 2 -9 4 3 8], i32[0*6] => [29 2 8 237 0 6])
// run: scan(i16[1..9] => [0 2 1 4 4 6 9 8], f32[1..9] => [0 2 1 4 4 6 9 8])
// run: move(i8[10..18], i8[0*32] => [13..18 10..13 0 0 10..16 17 16 15 14 13 12 11 10 12*3 -1 12*4])
// run: pack(f32[1 -2 3 -4 -5 6 7 -8], f32[0*4] => [1 3 6 7], f32[0*8] => [0 1 0 3 6 0 0 7]) == 4
export void reduce(const uniform int a[], uniform int out[]) {
    int x = a[programIndex];
    if (x > 0) {
        out[0] = reduce_add(x), out[1] = reduce_min(x), out[2] = reduce_max((float)x);
        out[3] = lanemask(), out[4] = reduce_equal(x), out[5] = all(x > 1) ? popcnt(x < 100) : -1;
    }
}

export void scan(uniform int16 a[], uniform float b[]) {
    if (programIndex % 2 == 0) {
        a[programIndex] = exclusive_scan_add(a[programIndex]);
        b[programIndex] = exclusive_scan_add(b[programIndex]);
    }
}

export void move(const uniform int8 a[], uniform int8 out[][8]) {
    int8 x = a[programIndex];
    out[0][programIndex] = rotate(x, 11);
    out[1][programIndex] = shift(x, -2);
    out[2][programIndex] = shuffle(-x, x, 15 - programIndex);
    out[3][programIndex] = insert(broadcast(x, 2), 3, (uniform int8)-1);
}

export uniform int pack(const uniform float a[], uniform float packed[], uniform float spread[]) {
    float x = a[programIndex], loaded = 0;
    uniform int count = 0;
    if (x > 0)
        count = packed_store_active(packed, x);
    if (x < 0)
        packed_load_active(packed, &loaded);
    spread[programIndex] = loaded;
    return count;
}
