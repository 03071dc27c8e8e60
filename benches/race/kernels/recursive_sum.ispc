// race: group=calls out=f32 n=512 tolerance=1e-4
// Recursion with varying depth.
float descend(float x, int depth) {
    if (depth <= 0) return x;
    if (x > 0.7f) return descend(x * 0.5f, depth - 2) + 1;
    return descend(x + 0.2f, depth - 1) * 0.9f;
}

export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n) dst[i] = descend(floats[i], 4 + (bits[i] & 3));
}
