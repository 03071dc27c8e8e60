// Arithmetic that is exact or nearly so: rounding, roots, limits, saturation and dot products.

@for both
@for T = int8, int16, int32, int64
$V $T abs($V $T a) { return $iabs(a); }
$V $T saturating_div($V $T a, $V $T b) {
    $V $T quotient = a / (b == ($V $T)-1 ? ($V $T)1 : b);
    return b == ($V $T)-1 ? $ssub_sat(0, a) : quotient;
}
@end
@for T = uint8, uint16, uint32, uint64
$V $T saturating_div($V $T a, $V $T b) { return a / b; }
@end

@for integers
$V $T min($V $T a, $V $T b) { return $${S}min(a, b); }
$V $T max($V $T a, $V $T b) { return $${S}max(a, b); }
$V $T clamp($V $T v, $V $T low, $V $T high) { return $${S}min($${S}max(v, low), high); }
$V $T saturating_add($V $T a, $V $T b) { return $${S}add_sat(a, b); }
$V $T saturating_sub($V $T a, $V $T b) { return $${S}sub_sat(a, b); }
@end

@for T WIDE LOW HIGH = int8 int32 -128 127, uint8 uint32 0u 255u, int16 int32 -32768 32767, uint16 uint32 0u 65535u
$V $T saturating_mul($V $T a, $V $T b) { return ($V $T)clamp(($V $WIDE)a * ($V $WIDE)b, $LOW, $HIGH); }
@end
@for T = uint32, uint64
$V $T saturating_mul($V $T a, $V $T b) { return $select($umulhi(a, b) == 0, $imul(a, b), ~($V $T)0); }
@end
// The product fits if its high half only repeats the low half's sign.
@for T SIGN HIGH = int32 31 0x7fffffff, int64 63 0x7fffffffffffffffll
$V $T saturating_mul($V $T a, $V $T b) {
    $V $T low = $imul(a, b), high = $smulhi(a, b);
    return $select(high == low >> $SIGN, low, high >> $SIGN ^ $HIGH);
}
@end

@for floats
$V $T abs($V $T a) { return $fabs(a); }
$V $T min($V $T a, $V $T b) { return $fmin_fast(a, b); }
$V $T max($V $T a, $V $T b) { return $fmax_fast(a, b); }
$V $T clamp($V $T v, $V $T low, $V $T high) { return $fmin_fast($fmax_fast(v, low), high); }
$V $T round($V $T x) { return $nearest(x); }
$V $T floor($V $T x) { return $floor(x); }
$V $T ceil($V $T x) { return $ceil(x); }
$V $T trunc($V $T x) { return $trunc(x); }
$V $T sqrt($V $T x) { return $sqrt(x); }
// Dividing takes no longer than refining an estimate.
$V $T rcp($V $T x) { return $fdiv(1, x); }
$V bool isnan($V $T x) { return x != x; }
$V bool isinf($V $T x) { return $fabs(x) > $LARGEST; }
$V bool isfinite($V $T x) { return $fabs(x) <= $LARGEST; }

$V $T fmod($V $T x, $V $T y) {
    $V $T a = $fabs(x), b = $fabs(y);
    $V $T quotient = $trunc($fdiv(a, b));
    $V $T near = $fma(-quotient, b, a);
    $V $T rest = near < 0 ? near + b : near;
    if (__rarely(!(quotient < 0x1p22f && b <= $LARGEST && __builtin(uniform bool, option_has_fma)))) {
        // Long division, in which every step is exact.
        rest = a <= $LARGEST && b > 0 ? a : $NAN;
        $V $T step = b;
        while (step + step <= rest)
            step += step;
        for (; rest >= b; step *= 0.5f)
            rest = rest >= step ? rest - step : rest;
    }
    return $fcopysign(rest, x);
}

// The largest factor comes last, so that a denormal result is rounded once.
$V $T ldexp($V $T x, $V int n) {
    $V int c = clamp(n, 1 - $BIAS, $BIAS), b = clamp(n - c, 1 - $BIAS, $BIAS), a = clamp(n - c - b, 1 - $BIAS, $BIAS);
    @for E = a, b, c
    $V $T power_$E = $bitcast(($V $U)($E + $BIAS) << $FRACTION);
    @end
    return $fmul($fmul($fmul(x, power_a), power_b), power_c);
}

// Also takes zeros, denormals, infinities and NaN.
$V $T __frexp_of_any($V $T x, $V int * uniform exponent) {
    $V $T size = $fabs(x);
    $V $U bits = $bitcast<$U>(size < $SMALLEST ? size * 0x1p${FRACTION}$F : size);
    $V int power = ($V int)(bits >> $FRACTION) - (size < $SMALLEST ? $BIAS - 1 + $FRACTION : $BIAS - 1);
    $V $T fraction = $fcopysign($bitcast(bits - ((bits >> $FRACTION) - ($BIAS - 1) << $FRACTION)), x);
    $V bool ordinary = size > 0 && size <= $LARGEST;
    *exponent = ordinary ? power : 0;
    return ordinary ? fraction : x;
}

$V $T frexp($V $T x, $V int * uniform exponent) {
    uniform $U field = (uniform $U)(2 * $BIAS + 1) << $FRACTION, half = (uniform $U)($BIAS - 1) << $FRACTION;
    $V $U bits = $bitcast<$U>(x);
    $V int biased = ($V int)((bits & field) >> $FRACTION), power = biased - ($BIAS - 1);
    $V $T fraction = $bitcast(bits & ~field | half);
    if (__rarely((biased + 1 & 2 * $BIAS) == 0))
        fraction = __frexp_of_any(x, &power);
    *exponent = power;
    return fraction;
}

// What rounding takes from a * b to give `product`.
$V $T __product_error($V $T a, $V $T b, $V $T product) {
    if (__builtin(uniform bool, option_has_fma))
        return $fma(a, b, -product);
    @for X = a, b
    $V $T ${X}_high = $bitcast($bitcast<$U>($X) + (($V $U)1 << $FRACTION / 2) >> $FRACTION / 2 + 1 << $FRACTION / 2 + 1);
    $V $T ${X}_low = $X - ${X}_high;
    @end
    return a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low;
}
@end

@for T = float
$V float rcp_fast($V float x) { return $rcp(x); }
$V float rsqrt_fast($V float x) { return $rsqrt(x); }
// One step of Newton's method, which doubles the bits that are right. Where the estimate is zero or infinite, the
// step's factor is NaN or minus infinity, and its bits are above those of 2.
$V float __refine_rsqrt($V float x, $V float y) {
    return y * $bitcast($umin<uint32>($bitcast<uint32>(1.5f - x * y * (0.5f * y)), 0x40000000));
}
$V float rsqrt($V float x) {
    $V float y = $rsqrt(x);
    if (__builtin(uniform int, option_estimate_bits) >= 22)
        return y;
    return __refine_rsqrt(x, y);
}
@end
@for T = double
$V double rcp_fast($V double x) { return $fdiv(1, x); }
// The estimate y is a float, so its square is exact. The series is that of 1 / sqrt(1 - e).
$V double rsqrt($V double x) {
    $V double y = $rsqrt<float>(($V float)x), e = $fma(-x, y * y, 1);
    $V double root = y + y * e * (0.5d + e * (0.375d + e * (0.3125d + e * (0.2734375d + e * 0.24609375d))));
    $V bool is_near = $fabs(e) < 0x1p-9d;
    if (__rarely(!is_near))
        root = is_near ? root : $fdiv(1, $sqrt(x));
    return root;
}
$V double rsqrt_fast($V double x) { return rsqrt(x); }
@end

// A float16 is computed as a float.
@for NAME = abs, round, floor, ceil, trunc, sqrt, rcp, rsqrt, sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, exp,
    expm1, log, log1p, erf, erfc
$V float16 $NAME($V float16 x) { return ($V float16)$NAME(($V float)x); }
@end
// As in ispc, the whole multiple of `y` is rounded to a float16 before it is taken away.
$V float16 fmod($V float16 x, $V float16 y) {
    $V float whole = x;
    $V float multiple = ($V float16)(whole - fmod(whole, ($V float)y));
    return ($V float16)__builtin($V float, fcopysign, whole - multiple, whole);
}
@for NAME = min, max, atan2, pow
$V float16 $NAME($V float16 a, $V float16 b) { return ($V float16)$NAME(($V float)a, ($V float)b); }
@end
@for NAME = isnan, isinf, isfinite
$V bool $NAME($V float16 x) { return $NAME(($V float)x); }
@end
$V float16 clamp($V float16 v, $V float16 low, $V float16 high) { return min(max(v, low), high); }
$V float16 ldexp($V float16 x, $V int n) { return ($V float16)ldexp(($V float)x, n); }
$V float16 frexp($V float16 x, $V int * uniform exponent) { return ($V float16)frexp(($V float)x, exponent); }
@end

@for V = varying
@for T = uint8, uint16
$T avg_up($T a, $T b) { return $avg_round(a, b); }
$T avg_down($T a, $T b) { return $avg_round(a, b) - ((a ^ b) & ($T)1); }
@end
@for T = int8, int16
$T avg_up($T a, $T b) { return ($T)(((int32)a + (int32)b + 1) / 2); }
$T avg_down($T a, $T b) { return ($T)(((int32)a + (int32)b) / 2); }
@end

@for T = int32
$T dot4add_u8i8packed(uint32 a, uint32 b, $T sum) { return $iadd(sum, $dot_bytes(($T)a, ($T)b)); }
// Flipping its top bit adds 128 to a signed byte. What that adds to the sum is taken away again.
$T dot4add_i8i8packed(uint32 a, uint32 b, $T sum) {
    return $isub(dot4add_u8i8packed(a ^ 0x80808080u, b, sum), dot4add_u8i8packed(0x80808080u, b, 0));
}
@end
uint32 dot4add_u8u8packed(uint32 a, uint32 b, uint32 sum) {
    uint32 even = $dot_pairs<uint32>(a & 0x00ff00ffu, b & 0x00ff00ffu);
    return sum + even + $dot_pairs<uint32>(a >> 8 & 0x00ff00ffu, b >> 8 & 0x00ff00ffu);
}
@for NAME T = u8i8 int32, u8u8 uint32, i8i8 int32
$T dot4add_${NAME}packed_sat(uint32 a, uint32 b, $T sum) { return saturating_add(sum, dot4add_${NAME}packed(a, b, ($T)0)); }
@end

// A and B are the types that the packed fields are extended as, and T is that of the sum.
@for NAME A B T = u16i16 uint32 int32 int32, u16u16 uint32 uint32 uint32, i16i16 int32 int32 int32
$T __dot2_$NAME(uint32 a, uint32 b) { return $imul(($T)(($A)a >> 16), ($T)(($B)b >> 16)); }
$T dot2add_${NAME}packed(uint32 a, uint32 b, $T sum) {
    // For signed halves, folding finds the one instruction that this is.
    return $iadd(sum, $iadd(__dot2_$NAME(a << 16, b << 16), __dot2_$NAME(a, b)));
}
@end

// Each of these saturates the exact sum of all three terms.
uint32 dot2add_u16u16packed_sat(uint32 a, uint32 b, uint32 sum) {
    return saturating_add(saturating_add(sum, __dot2_u16u16(a, b)), __dot2_u16u16(a << 16, b << 16));
}
// The two products may add up to 2^31, but their negated sum always fits.
int32 dot2add_i16i16packed_sat(uint32 a, uint32 b, int32 sum) {
    return saturating_sub(sum, $ineg<int32>(dot2add_i16i16packed(a, b, 0)));
}
// Products of one sign can be added one at a time. Those of two signs are added first, which cannot overflow.
int32 dot2add_u16i16packed_sat(uint32 a, uint32 b, int32 sum) {
    int32 high = __dot2_u16i16(a, b), low = __dot2_u16i16(a << 16, b << 16), moved = low & (high ^ low) >> 31;
    return saturating_add(saturating_add(sum, high + moved), low - moved);
}
@end
