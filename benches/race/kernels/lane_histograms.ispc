// race: group=calls out=f32 n=512
// Each lane counts into a small local array by a varying index.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n) {
        float bins[4] = {0, 0, 0, 0};
        for (uniform int k = 0; k < 32; ++k)
            bins[bits[k * n + i] & 3] += floats[k];
        dst[i] = bins[0] + 2 * bins[1] + 3 * bins[2] - bins[3];
    }
}
