// A group passes a write to another parameter. A write that may alias ends it, and a stored value is forwarded.
// remarks:
// check: coalesced 2 gathers
// check: coalesced 1 gather
// check: coalesced 1 gather
// run: passes(i32[0..32], i32[0*16] => [0 2 4 6 8 10 12 14 16 18 20 22 24 26 28 30], i32[0*16] => [1 3 5 7 9 11 13 15 17 19 21 23 25 27 29 31], 16)
// run: ends(i32[0..32] => [0 100 2 102 4 104 6 106 8 108 10 110 12 112 14 114 16 116 18 118 20 120 22 122 24 124 26 126 28 128 30 130], i32[0*16] => [100 102 104 106 108 110 112 114 116 118 120 122 124 126 128 130], 1, 16)
// run: forwarded(i32[0*31] => [0 0 1 0 2 0 3 0 4 0 5 0 6 0 7 0 8 0 9 0 10 0 11 0 12 0 13 0 14 0 15], i32[0*16] => [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15], 16)
export void passes(const uniform int src[], uniform int even[], uniform int odd[], uniform int n) {
    foreach (i = 0 ... n) {
        even[i] = src[2 * i];
        odd[i] = src[2 * i + 1];
    }
}

export void ends(uniform int a[], uniform int dst[], uniform int offset, uniform int n) {
    foreach (i = 0 ... n) {
        a[2 * i + offset] = a[2 * i] + 100;
        dst[i] = a[2 * i + 1];
    }
}

export void forwarded(uniform int a[], uniform int dst[], uniform int n) {
    foreach (i = 0 ... n) {
        a[2 * i] = i;
        dst[i] = a[2 * i];
    }
}
