// The few lanes that stay in a loop, or take a costly arm, wait until they fill a gang.
// remarks:
// check: regroups its lanes
// check: if few lanes stay in this loop
// check: regroups its lanes
// check: if few lanes take this arm
// not: regroups
// The scatters that this takes are not the source's, so they get no warning.
// diagnostics:
// count: 0 scatter
// targets: avx2-i32x8

// run: steps(u32[1*5 27 2*700 97 4*90 27 27 1*300] => [0*5 111 1*700 118 2*90 111 111 0*300], 1099)
export void steps(uniform uint32 a[], uniform int n) {
    foreach (i = 0 ... n) {
        uint32 x = a[i], count = 0;
        for (; x != 1; ++count)
            x = x & 1 ? 3 * x + 1 : x >> 1;
        a[i] = count;
    }
}

// run: rare(f32[1*3 0 1*40 0 0 1*500 0], f32[0*547] => [2*3 1 2*40 1 1 2*500 1], 547) within 1e-5
export void rare(const uniform float a[], uniform float out[], uniform int n) {
    foreach (i = 0 ... n) {
        float x = a[i], y = 2 * x;
        if (x < 0.5f)
            y += exp(sin(x)) * cos(x) + log(1 + x);
        out[i] = y;
    }
}

// Neighbouring lanes of a smooth function go alike.
export void smooth(uniform float out[], uniform int n) {
    foreach (i = 0 ... n) {
        float x = i;
        while (x < 1000)
            x = x * 1.1f + 1;
        out[i] = x;
    }
}
