// A `foreach` has a body with all lanes on, and a masked tail. It turns on lanes that were off around it.
// after: coalesce
// check: store.i32x8
// check: masked_store
// run: fill(i32[9*19] => [9 9 2..18 9], 2, 18)
// run: fill(i32[9*3], 2, 1)
export void fill(uniform int out[], uniform int start, uniform int end) {
    if (programIndex == 1)
        foreach (i = start ... end)
            out[i] = i;
}
