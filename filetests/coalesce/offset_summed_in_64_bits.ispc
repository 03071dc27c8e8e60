// Only the whole of an offset is taken to fit 32 bits. The terms of a 64-bit sum may be large, and cancel.
// run: rebased(i32[10..14], u32[3000000002 3000000000], 3000000000, i32[0*2] => [12 10], 2)
export void rebased(const uniform int a[], const uniform uint at[], uniform uint first, uniform int out[], uniform int n) {
    foreach (i = 0 ... n)
        out[i] = a[(int64)at[i] - first];
}

// run: next(i32[10..14], u32[3000000002 3000000000], i32[0*2] => [13 11], 2)
export void next(const uniform int a[], const uniform uint at[], uniform int out[], uniform int n) {
    foreach (i = 0 ... n)
        out[i] = a[(int64)(at[i] + 1) - 3000000000ll];
}

// run: window(i32[10..14], 3000000001, 3000000000, i32[0*2] => [11 12], 2)
export void window(const uniform int a[], uniform uint start, uniform uint first, uniform int out[], uniform int n) {
    foreach (i = 0 ... n)
        out[i] = a[(int64)(start + (uint)i) - first];
}

// run: rows(i32[10..14], i32[1000000 1000000], 1000000, i32[0*2] => [10 10], 2)
export void rows(const uniform int a[], const uniform int row[], uniform int first, uniform int out[], uniform int n) {
    foreach (i = 0 ... n)
        out[i] = a[(int64)row[i] * 5001 - (int64)first * 5001];
}

// run: moved(i32[10..14], 3000000001, -3000000000, i32[0*2] => [11 12], 2)
export void moved(const uniform int a[], uniform uint start, uniform int64 by, uniform int out[], uniform int n) {
    foreach (i = 0 ... n)
        out[i] = a[(int64)(start + (uint)i) + by];
}
