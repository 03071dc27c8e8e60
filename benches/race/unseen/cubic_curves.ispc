// race: group=compute out=f32 n=512 tolerance=1e-3
// Measures Bézier curves by sampling them, with varying short vectors.
typedef float<2> Point;

static inline Point mix(Point a, Point b, float t) { return a + (b - a) * t; }

export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n) {
        Point control[4];
        for (uniform int k = 0; k < 4; ++k) {
            control[k].x = floats[2 * k * n + i];
            control[k].y = floats[(2 * k + 1) * n + i];
        }
        Point last = control[0];
        float length = 0;
        for (uniform int step = 1; step <= 16; ++step) {
            float t = step / 16.0f;
            Point middle = mix(control[1], control[2], t);
            Point here = mix(mix(mix(control[0], control[1], t), middle, t), mix(middle, mix(control[2], control[3], t), t), t);
            Point moved = here - last;
            length += sqrt(moved.x * moved.x + moved.y * moved.y);
            last = here;
        }
        dst[i] = length;
    }
}
