// race: group=compute out=f32 n=8192 tolerance=1e-4
// A ladder of varying conditions with early returns.
static inline float curve(float x, float y) {
    if (x < 0.1f) return 0;
    if (x < 0.3f) { if (y > 0.5f) return x * y; else return x + y; }
    else if (x < 0.6f) return sqrt(x) - y;
    else if (x < 0.9f && y < 0.8f) return x / (y + 1);
    return 1;
}

export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n) dst[i] = curve(floats[i], floats[n + i]);
}
