// An average of bytes is computed in 16-bit lanes.
// after: narrow
// not: uextend.i32x8
// run: mix(u8[250*19] => [188 188 188 188 189 189 189 189 190 190 190 190 191 191 191 191 192 192 192], u8[0..19], 19)
export void mix(uniform uint8 a[], const uniform uint8 b[], uniform int n) {
    foreach (i = 0 ... n)
        a[i] = (3 * (int)a[i] + (int)b[i] + 2) >> 2;
}
