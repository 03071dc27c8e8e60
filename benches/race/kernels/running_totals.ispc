// race: group=uniform out=f32 n=16384 tolerance=1e-3
// Adds into results that are behind pointers, on every trip.
noinline void accumulate(const uniform float x[], uniform int n, uniform float *uniform sum, uniform float *uniform largest, uniform float *uniform count) {
    for (uniform int i = 0; i < n; ++i) {
        *sum += x[i];
        *largest = max(*largest, x[i]);
        *count += x[i] > 0.5f ? 1 : 0;
    }
}

export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    dst[0] = dst[16] = dst[32] = 0;
    accumulate(floats, n, dst, dst + 16, dst + 32);
}
