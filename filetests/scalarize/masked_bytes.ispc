// AVX2 has no masked access of bytes. No lane that is off is written, or read past the end.
// after: scalarize
// not: masked_
// run: odd(u8[0..41], u8[9*41] => [9 1 9 3 9 5 9 7 9 9 9 11 9 13 9 15 9 17 9 19 9 21 9 23 9 25 9 27 9 29 9 31 9 33 9 35 9 37 9 39 9], 41)
export void odd(const uniform uint8 src[], uniform uint8 dst[], uniform int n) {
    foreach (i = 0 ... n)
        if (i % 2 == 1)
            dst[i] = src[i];
}
