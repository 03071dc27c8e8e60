// race: group=loops out=f32 n=4096 tolerance=1e-3
// Iterates until each lane has converged, with break and continue.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n) {
        float a = floats[i] * 50 + 1;
        float x = a;
        for (int k = 0; k < 40; ++k) {
            float next = x - (x * x * x - a) / (3 * x * x);
            if (abs(next - x) < 1e-3f) break;
            x = next;
            if (k & 1) continue;
            x *= 0.9999f;
        }
        dst[i] = x;
    }
}
