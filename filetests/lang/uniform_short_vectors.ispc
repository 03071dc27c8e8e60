// A uniform short vector is one vector of the IR. No access touches its padding, and the padding cannot make a
// division trap.
// targets: sse2-i32x4 sse4-i32x8 avx1-i32x8 avx2-i32x8 avx2-i32x16 avx512skx-x16
// run: blend(f32[1 2 3 4 5 6 7 8], f32[0*4] => [11 18 27 38])
// run: threes(i32[10 20 30], i32[2 5 7], i32[0*3] => [15 4 7])
// run: choose(f32[1 7 3 9], f32[0*4] => [5 5 2 6], 1)
// run: choose(f32[1 7 3 9], f32[0*4] => [9 3 7 1], 0)
// run: shifts(u8[1 2 3 255], u8[0*4] => [2 8 24 240], 1)
// run: through_calls(f64[1 2 3 4 5], f64[0*5] => [3 6 11 18 27])
// run: with_lanes(f32[0*5] => [6 12 18 24 30], 5)
// asm:
// check: blend:
// not: ss xmm
// check: threes:
export void blend(const uniform float<4> *uniform src, uniform float<4> *uniform dst) {
    uniform float<4> a = src[0], b = src[1];
    a *= b;
    *dst = a + b.y;
}

export void threes(const uniform int<3> &a, const uniform int<3> &b, uniform int<3> &out) {
    out = a / b + (a % b).zyx * 5;
    out.z += 3;
}

export void choose(const uniform float<4> &v, uniform float<4> &out, uniform int which) {
    uniform bool<4> is_small = v < 4;
    uniform int<4> other = {5, 5, 2, 6};
    out = which ? (is_small.zyxw || !is_small ? (uniform float<4>)other : v) : v.wzyx;
}

export void shifts(const uniform uint8<4> &v, uniform uint8<4> &out, uniform int first) {
    uniform uint8<4> counts = {first, 2, 3, 4};
    out = v << counts;
}

static noinline uniform double<5> square(uniform double<5> v, uniform bool<2> flags) {
    v *= v;
    if (flags.y)
        return v + 2;
    return v;
}

export void through_calls(const uniform double<5> &v, uniform double<5> &out) {
    uniform bool<2> flags = {false, true};
    out = square(v, flags);
}

// An assignment to a uniform vector ignores the mask, even where the gang has as many lanes as it does.
export void with_lanes(uniform float out[], uniform int n) {
    foreach (i = 0 ... n) {
        uniform float<4> scale = 0;
        if (i >= 0) {
            uniform float<4> step = {1, 2, 3};
            scale += step;
        }
        float<4> each = scale * (i + 1);
        out[i] = each.x + each.y + each.z + each.w;
    }
}
