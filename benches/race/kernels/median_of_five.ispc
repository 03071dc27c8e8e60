// race: group=narrow out=i32 n=16384
// Removes clicks from 16-bit samples.
static inline void order(int16 &a, int16 &b) {
    int16 low = min(a, b);
    b = max(a, b);
    a = low;
}

export void run(const uniform float floats[], const uniform uint32 bits[], uniform int dst[], uniform int n) {
    const uniform int16 *uniform samples = (const uniform int16 *uniform)bits;
    uniform int16 *uniform clean = (uniform int16 *uniform)dst;
    foreach (i = 0 ... n) {
        int16 a = samples[i], b = samples[i + 1], c = samples[i + 2], d = samples[i + 3], e = samples[i + 4];
        order(a, b); order(d, e); order(a, d); order(b, e); order(b, c); order(c, d); order(b, c);
        clean[i] = c;
    }
}
