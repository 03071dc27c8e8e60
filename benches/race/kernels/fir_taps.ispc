// race: group=loops out=f32 n=4096 tolerance=1e-4
// A filter whose number of taps is known only at run time.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    uniform int taps = 12 + (bits[0] == 1 ? 1 : 0);
    foreach (i = 0 ... n) {
        float sum = 0;
        for (uniform int t = 0; t < taps; ++t)
            sum += floats[i + t] * floats[60000 + t];
        dst[i] = sum;
    }
}
