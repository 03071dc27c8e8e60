// race: group=loops out=f32 n=2048 tolerance=1e-4
// Rows of 5 and of 13 elements, so that most of the work is in tails.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    uniform int width = 13 + (bits[0] == 1 ? 1 : 0);
    for (uniform int row = 0; row < n; ++row) {
        foreach (i = 0 ... 5)
            dst[row * 20 + i] = floats[row * 5 + i] * 2;
        foreach (i = 0 ... width)
            dst[row * 20 + 5 + i] = floats[row * width + i] + 1;
    }
}
