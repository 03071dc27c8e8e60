// Lanes that meet at one place all count.
// run: tally(i32[0 1 1 2 1 0 1], i32[0*3] => [2 4 1], f32[0*3] => [0.5 1 0.25], u64[0 0] => [21 6])
export void tally(const uniform int keys[], uniform int counts[], uniform float sums[], uniform uint64 totals[]) {
    foreach (i = 0 ... 7) {
        atomic_add_local(&counts[keys[i]], 1);
        atomic_add_global(&sums[keys[i]], 0.25f);
        atomic_add_global(&totals[0], (uint64)i);
        atomic_max_global(&totals[1], (uint64)i);
    }
}
