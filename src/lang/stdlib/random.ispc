// Random numbers: L'Ecuyer's combined generator LFSR113, and the processor's own.

@for both
// The streams are those that programs built by ispc see.
void seed_rng($V RNGState * uniform state, $V uint32 seed) {
    state->z1 = seed;
    state->z2 = seed ^ 0xbeeff00du;
    state->z3 = seed << 16 | seed >> 16;
    state->z4 = seed << 24 | (seed & 0xff00) << 8 | (seed >> 8 & 0xff00) | seed >> 24;
}

$V uint32 random($V RNGState * uniform state) {
    @for Z KEEP Q DOWN UP = z1 0xfffffffeu 6 13 18, z2 0xfffffff8u 2 27 2, z3 0xfffffff0u 13 21 7, z4 0xffffff80u 3 12 13
    $V uint32 $Z = (state->$Z & $KEEP) << $UP ^ (state->$Z << $Q ^ state->$Z) >> $DOWN;
    state->$Z = $Z;
    @end
    return z1 ^ z2 ^ z3 ^ z4;
}

$V float frandom($V RNGState * uniform state) { return $bitcast<float>(random(state) & 0x7fffff | 0x3f800000) - 1.f; }
@end

@for T = int16, int32, int64
uniform bool rdrand(uniform $T * uniform to) {
    if (!__builtin(uniform bool, option_has_random_numbers))
        return false;
    return __builtin(uniform bool, random, to);
}
@end

uniform bool rdrand(uniform float * uniform to) {
    uniform int32 bits;
    uniform bool valid = rdrand(&bits);
    if (valid)
        *to = floatbits(bits & 0x7fffff | 0x3f800000) - 1.f;
    return valid;
}

@for T = int16, int32, int64, float
bool rdrand(uniform $T * varying to) {
    bool valid;
    foreach_active (i)
        valid = rdrand((uniform $T * uniform)__lane(to, i));
    return valid;
}
bool rdrand(varying $T * uniform to) { return rdrand((uniform $T * uniform)to + programIndex); }
@end
