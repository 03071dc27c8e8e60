// run: bytes(i8[100 -100 -128 7 -64], i8[100 100 -1 -3 2],
//     i8[0*20] => [127 0 -128 4 -62  0 -128 -127 10 -66  127 -128 127 -21 -128  1 -1 127 -2 -32])
// run: wide(u64[4294967296 3] => [18446744073709551615 9], i64[-4294967296 -3] => [-9223372036854775808 -9])
// run: dots(u32[0xff020304], u32[0x80ff0201], i32[0*3] => [-32632 -2147483648 2147483647])
export void bytes(const uniform int8 a[], const uniform int8 b[], uniform int8 out[][5]) {
    foreach (i = 0 ... 5) {
        out[0][i] = saturating_add(a[i], b[i]), out[1][i] = saturating_sub(a[i], b[i]);
        out[2][i] = saturating_mul(a[i], b[i]), out[3][i] = saturating_div(a[i], b[i]);
    }
}

export void wide(uniform uint64 a[], uniform int64 b[]) {
    foreach (i = 0 ... 2)
        a[i] = saturating_mul(a[i], a[i]), b[i] = saturating_mul(b[i], -b[i]);
}

export void dots(const uniform uint32 a[], const uniform uint32 b[], uniform int out[]) {
    foreach (i = 0 ... 1) {
        out[i] = dot4add_u8i8packed(a[i], b[i], 0);
        out[i + 1] = dot4add_u8i8packed_sat(a[i], b[i], -2147483000);
        out[i + 2] = dot2add_i16i16packed_sat(0x80008000u, 0x80008000u, i);
    }
}
