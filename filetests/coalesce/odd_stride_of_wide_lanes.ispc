// An odd stride moves bytes, and the widest gang's doubles are more bytes than a vector has lanes.
// after: coalesce avx512skx-x64
// check: function %packed
// run: packed(u8[7*17] => [1 0*7 7 2 0*7], i64[1 2], 2)
export void packed(uniform uint8 records[], const uniform int64 values[], uniform int n) {
    foreach (i = 0 ... n)
        *(uniform int64 *)(records + 9 * i) = values[i];
}

export void overlapping(uniform uint8 records[], const uniform int64 values[]) {
    *(uniform int64 *)(records + programIndex * 3) = values[programIndex];
}
