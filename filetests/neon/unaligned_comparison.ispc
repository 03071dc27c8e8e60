// A comparison of floats reads memory that is not aligned. The `cranelift` targets must load it first.

// run: below(f32[0..21], 9.5, i32[0*20] => [2*9 1*11], 20)
export void below(const uniform float src[], uniform float limit, uniform int dst[], uniform int n) {
    foreach (i = 0 ... n)
        dst[i] = limit < src[i + 1] ? 1 : 2;
}

// run: below_doubles(f64[0..21], 9.5, i64[0*20] => [2*9 1*11], 20)
export void below_doubles(const uniform double src[], uniform double limit, uniform int64 dst[], uniform int n) {
    foreach (i = 0 ... n)
        dst[i] = limit < src[i + 1] ? 1 : 2;
}

// run: below_shifted(f32[0..22], 9.5, i32[0*20] => [2*8 1*12], 20)
export void below_shifted(const uniform float src[], uniform float limit, uniform int dst[], uniform int n) {
    foreach (i = 0 ... n)
        dst[i] = limit < src[i + 2] ? 1 : 2;
}
