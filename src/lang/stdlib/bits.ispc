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

$V int float_to_srgb8($V float v) {
    $V float linear = min(max(v, 0.f), 1.f);
    $V float curved = 1.055f * pow(max(linear, 0.003f), 1.f / 2.4f) - 0.055f;
    return ($V int)((linear <= 0.0031308f ? 12.92f * linear : curved) * 255.f + 0.5f);
}

$V float srgb8_to_float($V int v) {
    $V float encoded = ($V float)clamp(v, 0, 255) / 255.f;
    $V float curved = pow((encoded + 0.055f) / 1.055f, 2.4f);
    return v >= 255 ? 1.f : encoded <= 0.04045f ? encoded / 12.92f : curved;
}
@end

@for V = varying; all
$V $T select(uniform bool condition, $V $T t, $V $T f) { return $select(condition, t, f); }
@end
