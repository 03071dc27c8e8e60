// Each loop gets the width that suits it, and the remarks say what keeps one from that.
// remarks:
// check: runs 4 gangs at once
// check: runs 2 gangs at once
// check: more would not be faster
// check: must run one gang at a time
// check: this depends on which iterations share a gang
// check: only `--opt=fast-math` may change
// after: widen
// check: load.i8x32
// check: f32x16

// run: brighten(u8[0..70] => [9..79], 70)
export void brighten(uniform uint8 pixels[], uniform int n) {
    foreach (i = 0 ... n)
        pixels[i] = saturating_add(pixels[i], (uint8)9);
}

// run: escape(f32[0*20 1*20 3] => [50*20 2*20 0], 41)
export void escape(uniform float c[], uniform int n) {
    foreach (i = 0 ... n) {
        float x = c[i], y = 0, steps = 0;
        for (; steps < 50 && x * x + y * y <= 4; ++steps) {
            float next = x * x - y * y + c[i];
            y = 2 * x * y;
            x = next;
        }
        c[i] = steps;
    }
}

// run: twice(f32[1*20] => [2*20], 20)
export void twice(uniform float a[], uniform int n) {
    foreach (i = 0 ... n)
        a[i] *= 2;
}

export void mark_gangs(uniform float a[], uniform int n) {
    foreach (i = 0 ... n)
        if (any(a[i] < 0))
            a[i] = sqrt(a[i] * a[i] + 1) / a[i];
}

export uniform float total(const uniform float a[], uniform int n) {
    float sum = 0;
    foreach (i = 0 ... n)
        sum += a[i];
    return reduce_add(sum);
}
