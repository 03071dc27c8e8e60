// race: group=loops out=f32 n=2048
// The smallest loops there are, in the first cache.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    for (uniform int k = 0; k < 4; ++k) {
        foreach (i = 0 ... n) dst[i] = k;
        foreach (i = 0 ... n) dst[i] += floats[i];
        foreach (i = 0 ... n) dst[n + i] = dst[i];
    }
}
