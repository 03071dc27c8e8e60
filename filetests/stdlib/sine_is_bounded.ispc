// At these angles the polynomial alone, with FMA, rounds to more than 1.
// run: peaks(f32[0x3fc90c54 0x35368a2e] => [1 1])
export void peaks(uniform float a[]) {
    foreach (i = 0 ... 1)
        a[i] = sin(a[i]), a[i + 1] = cos(a[i + 1]);
}
