// AVX-512 negates a comparison under a mask, expands lanes, and reads a table of two registers at once.
// flags: --disable-pass=widen
// asm: avx512skx-x16
// check: vpcmp
// not: kandn
// check: vexpandps
// check: vpermt2d
// asm: avx512skx-x16-nozmm
// not: zmm

// run: steps_to_limit(i32[1 50 100 1*17] => [7 2 1 7*17], 20)
export void steps_to_limit(uniform int a[], uniform int n) {
    foreach (i = 0 ... n) {
        int x = a[i], steps = 0;
        while (steps < 20) {
            if (x > 100)
                break;
            x += x;
            ++steps;
        }
        a[i] = steps;
    }
}

// run: fill_gaps(i32[5..23], i32[0 1 0 0*16 1] => [5 1 6 7..23 1], 20)
export void fill_gaps(const uniform int supply[], uniform int a[], uniform int n) {
    uniform int used = 0;
    foreach (i = 0 ... n) {
        int x = a[i];
        if (x == 0)
            used += packed_load_active(supply + used, &x);
        a[i] = x;
    }
}

// run: look_up(i32[0 31 16 15*17] => [0 961 256 225*17], 20)
export void look_up(uniform int a[], uniform int n) {
    uniform int squares[32];
    foreach (i = 0 ... 32)
        squares[i] = i * i;
    foreach (i = 0 ... n)
        a[i] = squares[a[i]];
}
