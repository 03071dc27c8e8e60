// Each level comes back from its linear value, which is within a part in 5,000 of the curve.
// run: wrong_levels() == 0
// run: ends(f32[0*4] => [0 0 1 1], i32[0*4] => [0 0 255 255])
export uniform int wrong_levels() {
    int wrong = 0;
    foreach (level = 0 ... 256) {
        float encoded = level / 255.f, linear = srgb8_to_float(level);
        float exact = level <= 10 ? encoded / 12.92f : pow((encoded + 0.055f) / 1.055f, 2.4f);
        if (float_to_srgb8(linear) != level || abs(linear - exact) > 2e-4f * exact)
            wrong++;
    }
    return reduce_add(wrong);
}

export void ends(uniform float linear[], uniform int levels[]) {
    linear[0] = srgb8_to_float(-3), linear[1] = srgb8_to_float(0);
    linear[2] = srgb8_to_float(255), linear[3] = srgb8_to_float(300);
    levels[0] = float_to_srgb8(-1.f), levels[1] = float_to_srgb8(0.f);
    levels[2] = float_to_srgb8(1.f), levels[3] = float_to_srgb8(7.f);
}
