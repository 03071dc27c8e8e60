// A saturating dot product clamps the exact sum, however its terms overflow on the way.
// run: mismatches(u32[0 1 0x7fff7fff 0x80008000 0xffffffff 0x7fff8000 0xffff0001 0x7fffffff 0x80000000]) == 0
static int64 product(uint32 a, uint32 b, uniform bool is_a_signed, uniform bool is_b_signed) {
    return (is_a_signed ? (int64)(int16)a : (int64)(uint16)a) * (is_b_signed ? (int64)(int16)b : (int64)(uint16)b);
}

static int64 dot(uint32 a, uint32 b, uniform bool is_a_signed, uniform bool is_b_signed) {
    return product(a, b, is_a_signed, is_b_signed) + product(a >> 16, b >> 16, is_a_signed, is_b_signed);
}

export uniform int mismatches(const uniform uint32 edges[]) {
    int wrong = 0;
    foreach (i = 0 ... 9 * 9 * 9) {
        uint32 a = edges[i % 9], b = edges[i / 9 % 9], sum = edges[i / 81];
        int64 low = -2147483648ll, high = 2147483647ll, most = 4294967295ll;
        wrong += dot2add_i16i16packed_sat(a, b, (int)sum) != clamp(dot(a, b, true, true) + (int)sum, low, high) ? 1 : 0;
        wrong += dot2add_u16i16packed_sat(a, b, (int)sum) != clamp(dot(a, b, false, true) + (int)sum, low, high) ? 1 : 0;
        wrong += dot2add_u16u16packed_sat(a, b, sum) != min(dot(a, b, false, false) + sum, most) ? 1 : 0;
    }
    return reduce_add(wrong);
}
