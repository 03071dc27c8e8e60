// The values that programs rely on being exact, and the library's edges.
// run: exact(f32[0 1 2 inf], f32[0*10] => [1 1 0 0 8 -8 inf 0 0.5 1])
// run: parts(f32[12 1e-40 0] => [0.75 0x3f0b6100 0], i32[9*3] => [4 -132 0], f64[3 1] => [0x0000000000000003 inf])
// run: stream(u32[0] => [0x1008d415])
export void exact(const uniform float a[], uniform float out[]) {
    foreach (i = 0 ... 1) {
        float zero = a[i], one = a[i + 1], two = a[i + 2], huge = a[i + 3];
        float results[] = {cos(zero), exp(zero), log(one), sin(zero), pow(two, 3), pow(-two, 3),
                           rsqrt(zero), rsqrt(huge), rcp(two), erf(huge)};
        for (uniform int k = 0; k < 10; k++)
            out[i + k] = results[k];
    }
}

export void parts(uniform float a[], uniform int powers[], uniform double b[]) {
    foreach (i = 0 ... 3) {
        int power;
        a[i] = frexp(a[i], &power);
        powers[i] = power;
    }
    b[0] = ldexp(b[0], -1074), b[1] = ldexp(b[1], 5000);
}

export void stream(uniform uint32 out[]) {
    uniform RNGState state;
    seed_rng(&state, 0x12345678u);
    out[0] = random(&state);
}
