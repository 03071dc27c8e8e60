// A swap under a comparison is a minimum and a maximum, with no test and no blend.
// targets: avx2-i32x8 sse4-i32x8 avx512skx-x8
// after: split
// not: any
// not: select
// run: floats(f32[1 5 nan 2 0 0 9 -1] => [1 4 nan 2 0 0 3 -1], f32[2 4 1 nan 0 7 3 -1] => [2 5 1 nan 0 7 9 -1])
// run: integers(i32[1 5 -3 2 0 0 9 -1] => [1 4 -3 -2 0 0 3 -1], i32[2 4 1 -2 0 7 3 -1] => [2 5 1 2 0 7 9 -1])
#define SORT(name, type) \
    export void name(uniform type low[], uniform type high[]) { \
        foreach (i = 0 ... 8) { \
            type a = low[i], b = high[i]; \
            if (b < a) { type least = b; b = a; a = least; } \
            low[i] = a; \
            high[i] = b; \
        } \
    }

SORT(floats, float)
SORT(integers, int)
