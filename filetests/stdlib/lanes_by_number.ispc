// Narrow lanes are permuted as bytes, and a lane of what has just been loaded is read from the same place.
// targets: sse2-i32x8 sse4-i32x8 avx1-i32x8 avx2-i32x8 avx512skx-x8
// asm:
// check: vpshufb
// run: turn(i16[10..18] => [13..18 10..13], i32[20..28] => [23..28 20..23], i64[30..38] => [33..38 30..33], 11)
// run: pick(f64[1..9] => [6*8], 13) == 6
// run: count(i64[0 -1 1 0x100000000 0xff00 0x7fffffffffffffff 0x80000000 6], i32[0*8] => [0 64 1 1 8 63 1 2],
//     i64[0*8] => [64 0 63 31 48 1 32 61])
// run: pack(i64[1 -2 3 4 -5 -6 -7 8], i64[0*4] => [1 3 4 8], i64[0*8] => [0 1 0 0 3 4 8 0], i8[5..9], i8[0*8] => [0 5 0 0 6 7 8 0])
export void turn(uniform int16 a[], uniform int b[], uniform int64 c[], uniform int by) {
    a[programIndex] = rotate(a[programIndex], by);
    b[programIndex] = rotate(b[programIndex], by);
    c[programIndex] = rotate(c[programIndex], by);
}

export uniform double pick(uniform double a[], uniform int lane) {
    double x = a[programIndex];
    a[programIndex] = broadcast(x, lane);
    a[lane % 8] = 0;
    a[lane % 8] = extract(x, lane % 8);
    return a[0];
}

export void count(const uniform int64 a[], uniform int ones[], uniform int64 zeros[]) {
    ones[programIndex] = popcnt(a[programIndex]);
    zeros[programIndex] = count_leading_zeros(a[programIndex]);
}

export void pack(const uniform int64 a[], uniform int64 packed[], uniform int64 spread[], const uniform int8 bytes[],
                 uniform int8 spread_bytes[]) {
    int64 x = a[programIndex], wide = 0;
    int8 narrow = 0;
    if (x > 0)
        packed_store_active(packed, x);
    if (x < 0) {
        packed_load_active(packed, &wide);
        packed_load_active(bytes, &narrow);
    }
    spread[programIndex] = wide;
    spread_bytes[programIndex] = narrow;
}
