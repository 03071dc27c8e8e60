// race: group=calls out=f32 n=8192 tolerance=1e-4
// Evaluates animation curves, of which each lane has its own kind.
enum Curve { LINEAR, SQUARE, SMOOTH, BOUNCE };

static float ease(Curve curve, float t) {
    switch (curve) {
    case SQUARE: return t * t;
    case SMOOTH: return t * t * (3 - 2 * t);
    case BOUNCE:
        if (t < 0.5f) return 4 * t * t;
        t -= 0.75f;
        return 4 * t * t + 0.75f;
    default: return t;
    }
}

export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n)
        dst[i] = floats[n + i] + ease((Curve)(bits[i >> 4] & 3), floats[i]) * floats[2 * n + i];
}
