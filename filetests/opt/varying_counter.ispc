// A varying counter that is alike in every lane unrolls, and one that steps by the gang indexes plainly.
// after: unroll
// not: gather
// not: stack_addr
// run: sums(i32[0..21] => [0 6 12 18 24 30 36 42 48 54 60 66 72 78 84 90 96 102 108 114 120], 21)
export void sums(uniform int a[], uniform int n) {
    for (int i = programIndex; i < n; i += programCount) {
        int terms[4];
        for (int k = 0; k < 4; ++k)
            terms[k] = k * a[i];
        a[i] = terms[0] + terms[1] + terms[2] + terms[3];
    }
}
