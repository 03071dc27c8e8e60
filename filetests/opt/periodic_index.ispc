// `i / 4` and `i % 4` are constant patterns in a whole gang, so no lane needs an address of its own.
// remarks:
// not: kept
// run: spread(f32[1 2 3], f32[10 20 30 40], f32[0*11] => [10 20 30 40 20 40 60 80 30 60 90], 11)
export void spread(const uniform float weights[], const uniform float colour[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n)
        dst[i] = weights[i / 4] * colour[i % 4];
}
