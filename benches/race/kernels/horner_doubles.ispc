// race: group=compute out=f32 n=8192 tolerance=1e-4
// Polynomials in doubles, with 64-bit integers beside them.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    static const uniform double c[6] = {1.d, 0.5d, 0.25d, 0.125d, 0.3d, 0.7d};
    foreach (i = 0 ... n) {
        double x = floats[i], y = 0;
        for (uniform int k = 0; k < 6; ++k) y = y * x + c[k];
        int64 h = (int64)bits[i] * 654435761 >> 40;
        dst[i] = y > 2 ? (float)y : (float)(int)h;
    }
}
