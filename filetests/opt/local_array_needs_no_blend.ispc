// Nothing reads the other lanes of a local array, so only the last store is masked.
// flags: --opt=disable-loop-unroll
// after: demanded_slots
// count: 1 ; masked_store
// targets: avx2-i32x8 sse2-i32x8 avx512skx-x8
// run: picks(i32[0..8] => [0 31 2 39 4 55 6 79], 40)
static noinline void pick(uniform int a[], uniform int size) {
    int x = a[programIndex], table[64];
    for (uniform int k = 0; k < size; ++k)
        table[k] = x * k + 30;
    a[programIndex] = table[x];
}

export void picks(uniform int a[], uniform int size) {
    if (a[programIndex] % 2 == 1)
        pick(a, size);
}
