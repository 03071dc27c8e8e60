// race: group=memory out=f32 n=8192 tolerance=1e-3
// Makes one pass of butterflies over separate real and imaginary parts.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    const uniform int span = 16 << (bits[0] & 1);
    for (uniform int start = 0; start < n; start += 2 * span) {
        foreach (k = 0 ... span) {
            int low = start + k;
            int high = low + span;
            float c = floats[3 * n + 2 * k], s = floats[3 * n + 2 * k + 1];
            float re = floats[high] * c - floats[n + high] * s, im = floats[high] * s + floats[n + high] * c;
            dst[low] = 4 + floats[low] + re;
            dst[high] = 4 + floats[low] - re;
            dst[n + low] = 4 + floats[n + low] + im;
            dst[n + high] = 4 + floats[n + low] - im;
        }
    }
}
