// Variables choose the overload, and constants follow them.
// run: stays_float(f32[-2 0.25 3], f32[0*15] => [0 0.25 1  -1 0.25 3  -1 0.25 1  -2 0.25 2  0 0.25 1])
// run: stays_unsigned(u32[4000000000 3], u32[0*4] => [10 3 10 3])
// run: stays_a_byte(u8[200 20], i32[0*6] => [255 120 255 120 255 120])
// run: keeps_precision(f64[0.1], f64[0] => [0.1])
// run: among_constants(f32[0*4] => [0.5 0.5 0.25 0.5], true)
export void stays_float(const uniform float in_[], uniform float out[]) {
    const uniform int most = 2;
    foreach (i = 0 ... 3) {
        float x = in_[i];
        int zero = i >> 8;
        out[i] = clamp(x, 0, 1);
        out[3 + i] = max(x, -1);
        out[6 + i] = clamp(x, -1, 2 - 1);
        out[9 + i] = min(x, most);
        // `x` and `zero` tie, and the literal would have `x` narrowed.
        out[12 + i] = clamp(x, zero, 1); //~ warning: it means `varying float clamp(
    }
}

export void stays_unsigned(const uniform uint32 in_[], uniform uint32 out[]) {
    foreach (i = 0 ... 2) {
        out[i] = min(in_[i], 10);
        out[2 + i] = min(in_[i], 2 * 5);
    }
}

export void stays_a_byte(const uniform uint8 in_[], uniform int out[]) {
    const uniform int gain = 100;
    foreach (i = 0 ... 2) {
        out[i] = saturating_add(in_[i], 100);
        out[2 + i] = saturating_add(in_[i], gain);
        out[4 + i] = saturating_add(in_[i], 2 * 50);
    }
}

export void keeps_precision(const uniform double in_[], uniform double out[]) {
    out[0] = clamp(in_[0], 0, 1.f);
}

// Where no variable decides, a constant expression outweighs the literals.
export void among_constants(uniform float out[], uniform bool condition) {
    const uniform float half = 0.5f;
    out[0] = clamp(half, 0, 1);
    out[1] = clamp(half, -1, 1);
    out[2] = clamp(half / 2, 0, 1);
    out[3] = select(condition, half, 0);
}

int8 does_not_fit(int8 narrow) {
    return min(narrow, 300); //~ warning: it means `varying int8 min(
}
