// race: group=loops out=f32 n=16381
// A loop that steps by the gang, and masks itself.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    for (int i = programIndex; i < n; i += programCount)
        dst[i] = floats[i] * 3 + floats[i + n];
    for (uniform int base = 0; base < n; base += programCount) {
        int i = base + programIndex;
        if (i < n) dst[n + i] = floats[i] - 1;
    }
}
