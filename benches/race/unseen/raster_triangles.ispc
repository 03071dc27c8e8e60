// race: group=loops out=i32 n=24
// Fills the bounding boxes of triangles, with edge tests and a depth test.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform int dst[], uniform int n) {
    foreach (k = 0 ... 64 * 64)
        dst[k] = 0;
    for (uniform int t = 0; t < n; ++t) {
        uniform int x0 = bits[6 * t] & 63, y0 = bits[6 * t + 1] & 63, x1 = bits[6 * t + 2] & 63;
        uniform int y1 = bits[6 * t + 3] & 63, x2 = bits[6 * t + 4] & 63, y2 = bits[6 * t + 5] & 63;
        foreach (y = min(y0, min(y1, y2)) ... max(y0, max(y1, y2)), x = min(x0, min(x1, x2)) ... max(x0, max(x1, x2))) {
            int a = (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0);
            int b = (x2 - x1) * (y - y1) - (y2 - y1) * (x - x1);
            int c = (x0 - x2) * (y - y2) - (y0 - y2) * (x - x2);
            if ((a | b | c) >= 0 && a + 2 * b > dst[64 * y + x])
                dst[64 * y + x] = a + 2 * b;
        }
    }
}
