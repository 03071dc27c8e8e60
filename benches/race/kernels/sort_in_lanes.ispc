// race: group=calls out=f32 n=1024
// Each lane sorts a local array of its own, and picks from it by a varying index.
static void order(float &a, float &b) { if (a > b) { float t = a; a = b; b = t; } }

void bubble(float a[], uniform int count) {
    for (uniform int i = 0; i < count; ++i)
        for (uniform int j = 0; j + 1 < count - i; ++j)
            order(a[j], a[j + 1]);
}

export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    uniform int count = 9 + (bits[0] == 1 ? 1 : 0);
    foreach (i = 0 ... n) {
        float a[16];
        for (uniform int k = 0; k < count; ++k) a[k] = floats[k * n + i];
        bubble(a, count);
        dst[i] = a[4] + a[bits[i] & 7];
    }
}
