// race: group=loops out=f32 n=4096
// A loop whose uniform flags never change.
noinline void apply(const uniform float x[], uniform float y[], uniform int n, uniform int mode, uniform bool accumulate, uniform bool clip) {
    foreach (i = 0 ... n) {
        float v = x[i];
        if (mode == 0) v = v * v;
        else if (mode == 1) v = abs(v - 0.5f);
        else v = 2 * v + 1;
        if (clip) v = clamp(v, 0.1f, 0.9f);
        if (accumulate) y[i] += v; else y[i] = v;
    }
}

export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    for (uniform int k = 0; k < 6; ++k)
        apply(floats, dst, n, k % 3, k > 0, (k & 1) != 0);
}
