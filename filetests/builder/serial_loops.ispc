// `foreach_active` and `foreach_unique` run once for each lane or value that is on, NaN included.
// run: tally(f32[1 2 nan 1 2 nan 1 1 3], i32[0 0 0] => [9 4 31], 9)
export void tally(const uniform float values[], uniform int out[], uniform int n) {
    foreach (i = 0 ... n) {
        foreach_unique (value in values[i]) {
            out[0] += popcnt(lanemask());
            if (value != 1)
                continue;
            out[1] += popcnt(lanemask());
        }
        if (i != 5)
            foreach_active (lane)
                out[2] += extract(i, lane);
    }
}
