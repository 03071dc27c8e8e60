// Each arm reads a lane from memory, and all do so through one slot.
// flags: --no-internal-export-functions
// after: expand
// count: 1 explicit_slot
// run: pick(i32[10..18], 3, 0) == 14
// run: pick(i32[10..18], 4, 1) == 28
// run: pick(i32[10..18], 5, 2) == 225
// targets: avx2-i32x8 sse2-i32x8 avx512skx-x8
export uniform int pick(const uniform int a[], uniform int lane, uniform int way) {
    int x = a[programIndex];
    if (way == 0)
        return extract(x + 1, lane);
    if (way == 1)
        return extract(x * 2, lane);
    return extract(x * x, lane);
}
