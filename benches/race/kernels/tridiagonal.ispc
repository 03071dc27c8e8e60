// race: group=loops out=f32 n=512 tolerance=1e-3
// Solves a system of 24 equations in each lane, by a sweep forwards and one backwards.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n) {
        float upper[24], right[24];
        upper[0] = floats[i] / 4;
        right[0] = floats[n + i] / 4;
        for (uniform int k = 1; k < 24; ++k) {
            float lower = floats[3 * k * n + i];
            float pivot = 1 / (4 - lower * upper[k - 1]);
            upper[k] = floats[(3 * k + 1) * n + i] * pivot;
            right[k] = (2 + floats[(3 * k + 2) * n + i] - lower * right[k - 1]) * pivot;
        }
        float x = 0;
        for (uniform int k = 23; k >= 0; --k) {
            x = right[k] - upper[k] * x;
            dst[k * n + i] = 1 + x;
        }
    }
}
