// Logic, bits, and conversions between formats.

@for both
$V bool and($V bool a, $V bool b) { return $band<bool>(a, b); }
$V bool or($V bool a, $V bool b) { return $bor<bool>(a, b); }
$V int sign_extend($V bool value) { return value ? -1 : 0; }

@for all
$V $T select($V bool condition, $V $T t, $V $T f) { return $select(condition, t, f); }
@end

@for T = int32, int64
$V int popcnt($V $T v) { return ($V int)$popcnt(v); }
@end

@for T = int32, uint32, int64, uint64
$V $T count_leading_zeros($V $T v) { return $clz(v); }
$V $T count_trailing_zeros($V $T v) { return $ctz(v); }
@end

@for T U SIGN = float16 uint16 0x8000, float uint32 0x80000000u, double uint64 0x8000000000000000ull
$V $U intbits($V $T a) { return $bitcast<$U>(a); }
$V $U signbits($V $T a) { return $bitcast<$U>(a) & ($V $U)$SIGN; }
@end

@for T I = float16 uint16, float16 int16, float uint32, float int32, double uint64
$V $T ${T}bits($V $I a) { return $bitcast(a); }
@end

@for TO FROM = half_to_float float_to_half, half_to_float_fast float_to_half_fast
$V float $TO($V uint16 h) { return $from_half<float>(h); }
$V int16 $FROM($V float f) { return $to_half<int16>(f); }
@end

// The polynomial is within a hundredth of a level of the curve.
$V int float_to_srgb8($V float v) {
    $V float linear = min(max(v, 0.f), 1.f), t = sqrt(linear) - 0.5f;
    $V float curved = $poly(srgb_float, t), straight = (12.92f * 255.f) * linear;
    return ($V int)(select(linear <= 0.0031308f, straight, curved) + 0.5f);
}

// The polynomial is in the distance from white, so that white is exactly 1.
$V float srgb8_to_float($V int v) {
    $V float level = clamp(v, 0, 255), t = (255 - level) * (1.f / 255);
    return select(level <= 10, level * (1 / (255 * 12.92f)), 1 + t * $poly(linear_float, t));
}
@end

@for V = varying; all
$V $T select(uniform bool condition, $V $T t, $V $T f) { return $select(condition, t, f); }
@end
