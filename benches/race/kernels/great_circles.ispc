// race: group=library out=f32 n=4096 tolerance=1e-3
// Gives the distance and the bearing between pairs of places on a sphere.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n) {
        float from = floats[i], to = floats[n + i], across = floats[2 * n + i] + 0.1f;
        float a = sin((to - from) / 2), b = sin(across / 2);
        dst[i] = 2 * asin(sqrt(a * a + cos(from) * cos(to) * b * b));
        dst[n + i] = atan2(sin(across) * cos(to), cos(from) * sin(to) - sin(from) * cos(to) * cos(across));
    }
}
