// race: group=loops out=f32 n=125 tolerance=1e-4
// A 3 by 3 blur that clamps its coordinates at the edges.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    foreach (y = 0 ... n, x = 0 ... n) {
        float sum = 0;
        for (uniform int dy = -1; dy <= 1; ++dy)
            for (uniform int dx = -1; dx <= 1; ++dx)
                sum += floats[clamp(y + dy, 0, n - 1) * n + clamp(x + dx, 0, n - 1)];
        dst[y * n + x] = sum / 9;
    }
}
