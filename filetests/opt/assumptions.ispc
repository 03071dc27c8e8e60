// `assume` drops the tail of a `foreach`, decides tests, and gives ranges. It holds only where it stands.
// asm:
// check: no_tail:
// not: maskmov
// check: decided:
// not: cmp
// check: halved:
// not: 0x1f
// check: only_inside:
// run: no_tail(f32[1*64] => [2*64], 64)
// run: decided(1, 2) == 2
// run: halved(7) == 3
// run: only_inside(-7, false) == -3
// run: only_inside(12, true) == 9
// run: no_effects(i32[4]) == 4
export void no_tail(uniform float a[], uniform int n) {
    assume(n % programCount == 0 && n > 0);
    foreach (i = 0 ... n)
        a[i] *= 2;
}

static inline uniform int pick(uniform int a, uniform int b) { return a < b ? 2 : 5; }

export uniform int decided(uniform int a, uniform int b) {
    assume(a < b);
    return pick(a, b);
}

export uniform int halved(uniform int n) {
    assume(n >= 0);
    return n / 2;
}

export uniform int only_inside(uniform int n, uniform bool is_multiple) {
    uniform int quarter = 0;
    if (is_multiple) {
        assume(n % 12 == 0);
        assume(n > 0);
        quarter = n / 4;
    }
    return quarter + n / 2;
}

export uniform int no_effects(uniform int counter[]) {
    assume(++counter[0] > 0);
    return counter[0];
}
