// With all lanes on, a `foreach_active` is unrolled. Otherwise its vector is stored once, before the loop.
// after: lane_tables
// not: extract_at
// check: function %under_mask
// not: extract_at
// run: all_on(i32[0 1 1 2 1 0 1 1 3 1 1 1 1 1 1 1 1 2 0], i32[0*4] => [3 13 2 1], 19)
// run: under_mask(i32[0 1 1 2 1 0 1 1 3 1 1 1 1 1 1 1 1 2 0], i32[0*4] => [0 13 4 3], 19)
export void all_on(const uniform int keys[], uniform int counts[], uniform int n) {
    foreach (i = 0 ... n) {
        int key = keys[i];
        foreach_active (lane)
            counts[extract(key, lane)] += 1;
    }
}

export void under_mask(const uniform int keys[], uniform int sums[], uniform int n) {
    foreach (i = 0 ... n) {
        int key = keys[i];
        if (key > 0) {
            foreach_unique (one in key)
                sums[one] += one * popcnt(__mask);
        }
    }
}
