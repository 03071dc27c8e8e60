// Operators act on each element, a scalar fills a vector, and a swizzle reorders one.
// run: run(f32[0*4] => [122 122 222 322], 4)
export void run(uniform float out[], uniform int n) {
    foreach (i = 0 ... n) {
        float<3> v = {i, 1};
        int<3> floor = 1;
        v = v < floor ? floor : v;
        v.z *= 2;
        float<3> w = v.xzz;
        out[i] = 100 * w.r + 10 * w[1] + w[i % 2 + 1];
    }
}
