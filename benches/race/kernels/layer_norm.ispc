// race: group=library out=f32 n=96 tolerance=1e-3
// Normalises rows of 100 numbers, and applies an activation.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    for (uniform int row = 0; row < n; ++row) {
        const uniform float *uniform x = floats + 100 * row;
        float sum = 0, squares = 0;
        foreach (k = 0 ... 100) {
            sum += x[k];
            squares += x[k] * x[k];
        }
        uniform float mean = reduce_add(sum) / 100;
        uniform float scale = rsqrt(reduce_add(squares) / 100 - mean * mean + 1e-5f);
        foreach (k = 0 ... 100) {
            float y = (x[k] - mean) * scale;
            dst[100 * row + k] = 2 + y / (1 + exp(-y));
        }
    }
}
