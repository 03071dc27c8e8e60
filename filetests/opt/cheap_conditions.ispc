// The right side of `&&` runs without a test of the left, and a uniform condition becomes a mask once, by a comparison.
// asm:
// not: setne
// not: setg

// run: count_calm(u8[10 10 200 10*17], u8[12 90 201 11*17], 20) == 18
export uniform int count_calm(const uniform uint8 a[], const uniform uint8 b[], uniform int n) {
    int count = 0;
    foreach (i = 0 ... n) {
        int x = a[i], y = b[i];
        if (abs(x - y) < 5 && abs(x - 9) < 4)
            ++count;
    }
    return reduce_add(count);
}

// run: pick(f32[1*20], f32[2*20] => [1*20], 5, 20)
// run: pick(f32[1*20], f32[2*20], -5, 20)
export void pick(const uniform float a[], uniform float b[], uniform int mode, uniform int n) {
    foreach (i = 0 ... n)
        b[i] = select(mode > 0, a[i], b[i]);
}
