// A table that fits two registers is read by a permute.
// remarks:
// check: turned 1 gather into a look-up in registers
// run: primes(i32[10 0 3 3 7 1 9 2 5], i32[0*9] => [31 2 7 7 19 3 29 5 13], 9)
static const uniform int table[11] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31};

export void primes(const uniform int at[], uniform int dst[], uniform int n) {
    foreach (i = 0 ... n)
        dst[i] = table[at[i]];
}
