// The index is small, although its varying part times the stride does not fit 32 bits.
// run: rows(f32[0..15], i32[1000000004 1000000000 1000000002], f32[0*3] => [13 1 7], 3)
struct Point { float x, y, z; };
export void rows(const uniform Point points[], const uniform int dates[], uniform float out[], uniform int n) {
    foreach (i = 0 ... n)
        out[i] = points[dates[i] - 1000000000].y;
}

// A uniform sum wraps before it is widened.
// run: wrapped(f32[0..4], 0x7fffffff, -2147483648) == 1
export uniform float wrapped(const uniform float a[], uniform uint32 now, uniform int64 first) {
    return a[(uniform int64)(uniform int32)(now + 2u) - first];
}

// Two indices wrap in the same lane, and their difference does not.
// run: difference(f32[0..4], 0xfffffffe, 0xfffffffe, f32[9*5] => [0*5])
export void difference(const uniform float a[], uniform uint32 p, uniform uint32 q, uniform float out[]) {
    foreach (i = 0 ... 5)
        out[i] = a[(int64)(p + i) - (int64)(q + i)];
}
