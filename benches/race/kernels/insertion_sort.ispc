// race: group=uniform out=f32 n=256
// Sorts short runs of floats in uniform code.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    for (uniform int run = 0; run < n; ++run) {
        uniform float *uniform a = dst + 16 * run;
        for (uniform int i = 0; i < 16; ++i)
            a[i] = floats[16 * (run & 7) + i];
        for (uniform int i = 1; i < 16; ++i) {
            uniform float x = a[i];
            uniform int j = i - 1;
            while (j >= 0 && a[j] > x) {
                a[j + 1] = a[j];
                --j;
            }
            a[j + 1] = x;
        }
    }
}
