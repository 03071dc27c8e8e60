// A loop whose exits are all uniform does nothing to the mask.
// after: input
// not: any
// not: band
// run: find(i32[4 5 6], 3, 6) == 2
// run: find(i32[4 5 6], 3, 9) == -1
export uniform int find(const uniform int values[], uniform int n, uniform int wanted) {
    for (uniform int k = 0; k < n; ++k) {
        if (values[k] == 0)
            continue;
        if (values[k] == wanted)
            return k;
    }
    return -1;
}
