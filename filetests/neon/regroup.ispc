// These targets have no quick way to pack lanes, but regroup them when they are told to.
// flags: --regroup-lanes=always
// remarks: neon-i32x8
// check: regroups its lanes
// targets: neon-i32x8 cranelift-i32x4 cranelift-i32x8

// run: steps(u32[1*5 27 2*70 97 4*90 27 27 1*30] => [0*5 111 1*70 118 2*90 111 111 0*30], 199)
export void steps(uniform uint32 a[], uniform int n) {
    foreach (i = 0 ... n) {
        uint32 x = a[i], count = 0;
        for (; x != 1; ++count)
            x = x & 1 ? 3 * x + 1 : x >> 1;
        a[i] = count;
    }
}
