// Trigonometric functions and their inverses.
//
// The digits of 1 / (2 pi) come in pieces so short that a piece times an angle is exact.
// `sincos` must give the very bits of `sin` and `cos`, so at each type the three share their arithmetic.

@for both
// An angle that differs from x >= 0 by whole turns, and is not large. `low` is added to it.
$V float __small_angle($V float x, $V float &low) {
    $V float angle = x;
    low = 0;
    if (__rarely(x > 8192)) {
        static const uniform double digits[] = {$const(turn_digits_float), 0};
        $V double turns = 0;
        for (uniform int i = 0; digits[i] != 0; i++) {
            $V double product = x * digits[i];
            turns += product - $nearest<double>(product);
        }
        $V double wide = (turns - $nearest<double>(turns)) * (2 * $const(pi_double));
        angle = x > 8192 ? ($V float)wide : x;
        low = x > 8192 ? ($V float)(wide - angle) : 0;
    }
    return angle;
}

@for T = double
$V double __small_angle($V double x, $V double &low) {
    $V double angle = x;
    low = 0;
    if (__rarely(x > 0x1p22f)) {
        static const uniform double digits[] = {$const(turn_digits_double), 0};
        $V double scaled = x * 0x1p-200d, head = $bitcast($bitcast<uint64>(scaled) >> 27 << 27), tail = scaled - head;
        $V double turns = 0, lost = 0;
        for (uniform int i = 0; digits[i >> 1] != 0; i++) {
            $V double product = ((i & 1) == 0 ? head : tail) * digits[i >> 1], part = product - $nearest(product);
            $V double sum = turns + part, taken = sum - turns;
            lost += (turns - (sum - taken)) + (part - taken);
            turns = sum - $nearest(sum);
        }
        $V double turn = 2 * $const(pi_double), high = $fma(turns, turn, 0);
        $V double rest = __product_error(turns, turn, high) + lost * turn + turns * (2 * $const(pi_low_double));
        angle = x > 0x1p22f ? high : x;
        low = x > 0x1p22f ? rest : 0;
    }
    return angle;
}
@end

@for floats
// x + low - n pi, where 2n is an integer.
$V $T __less_pi($V $T x, $V $T low, $V $T n) {
    if (__builtin(uniform bool, option_has_fma))
        return $fma(-n, ($V $T)$const(pi_$T), x) - n * $const(pi_low_$T) + (low - n * $const(pi_lowest_$T));
    return x - n * $const(pi_1_$T) - n * $const(pi_2_$T) - n * $const(pi_3_$T) + (low - n * $const(pi_4_$T));
}

// The sine and cosine of what is left of |x| after whole quarter turns, and in the low bits their number.
$V $U __quarter_turns($V $T x, $V $T &sine, $V $T &cosine) {
    $V $T low;
    $V $T angle = __small_angle($fabs(x), low), rounded = angle * $const(inverse_pi_$T) + $ROUNDER / 2;
    $V $T r = __less_pi(angle, low, rounded - $ROUNDER / 2), z = r * r;
    sine = r + r * z * $poly(sin_$T, z);
    cosine = 1 + z * (z * $poly(cos_$T, z) - 0.5f);
    return $bitcast<$U>(rounded);
}

// y, negated where the top bit of `sign` is set.
$V $T __flip($V $T y, $V $U sign) { return $bitcast($bitcast<$U>(y) ^ (sign & (uniform $U)1 << $SIGN)); }

$V $T tan($V $T x) {
    $V $T sine, cosine;
    $V $U quarters = __quarter_turns(x, sine, cosine);
    $V bool even = (quarters & 1) == 0;
    return __flip((even ? sine : cosine) / (even ? cosine : sine), quarters << $SIGN ^ $bitcast<$U>(x));
}

// The arcsine of x or, if |x| > 1/2, of sqrt((1 - |x|) / 2). Never negative.
$V $T __arcsine($V $T x) {
    $V $T size = $fabs(x), z = size > 0.5f ? 0.5f - 0.5f * size : x * x, root = $sqrt(z), s = size > 0.5f ? root : size;
    return s + s * z * $poly(asin_$T, z);
}

$V $T asin($V $T x) {
    $V $T angle = __arcsine(x);
    return $fcopysign($fabs(x) > 0.5f ? $const(pi_$T) / 2 - (2 * angle - $const(pi_low_$T) / 2) : angle, x);
}

// The arctangent of t in [0, 1] or, if `steep`, of 1 / t.
$V $T __arctangent($V $T t, $V bool steep) {
    $V $T z = t * t, angle = t + t * z * $poly(atan_$T, z);
    return steep ? $const(pi_$T) / 2 - angle : angle;
}

$V $T atan($V $T x) {
    $V $T size = $fabs(x);
    return $fcopysign(__arctangent($fmin_fast($fdiv(1, size), size), size > 1), x);
}

$V $T atan2($V $T y, $V $T x) {
    $V $T a = $fabs(y), b = $fabs(x), ratio = $fdiv($fmin_fast(b, a), $fmax_fast(a, b));
    $V $T angle = __arctangent(a == b ? (a == 0 ? 0 : 1) : ratio, a > b);
    return $fcopysign($fcopysign(1, x) < 0 ? $const(pi_$T) - angle : angle, y);
}
@end

@for T = float
$V float acos($V float x) {
    $V float size = $fabs(x), angle = $sqrt(1 - size) * ($const(pi_float) / 2 + size * $poly(acos_float, size));
    return select(x < 0, $const(pi_float) - angle, angle);
}
@end

// For a float, one polynomial over half a turn is the shortest way.
@for T = float
// Rounding could take the polynomial past 1, and then `sqrt(1 - s * s)` would be NaN.
$V float __half_turn_sine($V float r) {
    $V float z = r * r;
    return $fmin_fast(1, $fmax_fast(-1, r + r * z * $poly(half_turn_float, z)));
}

// The sine of x, given `angle` and `low` from `__small_angle` of |x|.
$V float __reduced_sine($V float x, $V float angle, $V float low) {
    $V float rounded = angle * $const(inverse_pi_float) + 0x1.8p23f;
    $V float r = __less_pi(angle, low, rounded - 0x1.8p23f);
    $V uint32 sign = $bitcast<uint32>(rounded) << 31 ^ $bitcast<uint32>($bxor(x, $fabs(x)));
    return $bxor(__half_turn_sine(r), $bitcast(sign));
}

$V float __reduced_cosine($V float angle, $V float low) {
    $V float rounded = angle * $const(inverse_pi_float) + 0.5f + 0x1.8p23f;
    $V float r = __less_pi(angle, low, rounded - 0x1.8p23f - 0.5f);
    return $bxor(__half_turn_sine(r), $bitcast($bitcast<uint32>(rounded) << 31));
}

$V float sin($V float x) {
    $V float low;
    $V float angle = __small_angle($fabs(x), low);
    return __reduced_sine(x, angle, low);
}

$V float cos($V float x) {
    $V float low;
    $V float angle = __small_angle($fabs(x), low);
    return __reduced_cosine(angle, low);
}

void sincos($V float x, $V float * uniform s, $V float * uniform c) {
    $V float low;
    $V float angle = __small_angle($fabs(x), low);
    *s = __reduced_sine(x, angle, low);
    *c = __reduced_cosine(angle, low);
}
@end

@for T = double
$V double acos($V double x) {
    $V double angle = __arcsine(x), middle = $const(pi_double) / 2 - ($fcopysign(angle, x) - $const(pi_low_double) / 2);
    return x > 0.5f ? 2 * angle : x < -0.5f ? $const(pi_double) - (2 * angle - $const(pi_low_double)) : middle;
}

void sincos($V double x, $V double * uniform s, $V double * uniform c) {
    $V double sine, cosine;
    $V uint64 quarters = __quarter_turns(x, sine, cosine);
    $V bool even = (quarters & 1) == 0;
    *s = __flip(even ? sine : cosine, quarters << 62 ^ $bitcast<uint64>(x));
    *c = __flip(even ? cosine : sine, quarters + 1 << 62);
}
@end

@for NAME = sin, cos
$V double $NAME($V double x) {
    $V double sin_x, cos_x;
    sincos(x, &sin_x, &cos_x);
    return ${NAME}_x;
}
@end

void sincos($V float16 x, $V float16 * uniform s, $V float16 * uniform c) {
    $V float sine, cosine;
    sincos(($V float)x, &sine, &cosine);
    *s = ($V float16)sine;
    *c = ($V float16)cosine;
}
@end
