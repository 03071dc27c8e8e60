// Four trips share a test, and the loop itself does the rest. The moved bound must not wrap.
// flags: --no-internal-export-functions
// after: unroll_counted
// count: 5 = load.i32
// run: hash(u32[1 2 3 4 5 6 7], 0, 7) == 1636
// run: hash(u32[1 2 3], 0, 3) == 18
// run: hash(u32[1 2], -2147483648, -2147483646) == 5
export uniform uint32 hash(const uniform uint32 a[], uniform int first, uniform int end) {
    uniform uint32 h = 0;
    for (uniform int i = first; i < end; ++i)
        h = h * 3 + a[i & 7];
    return h;
}
