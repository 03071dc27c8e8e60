// Exponentials, logarithms, and the functions that are made of them.
//
// `$fma(a, b, 0)` is a product that is never fused with a later sum.

@for both
@for floats
// p * 2^n, for `rounded` = n + ROUNDER + 2 * BIAS. Two factors reach both the denormals and infinity.
// At n = -2 * BIAS both are zero, which spares the processor a slow underflow.
$V $T __scale($V $T p, $V $T rounded) {
    $V $U biased = $bitcast<$U>(rounded), half = biased >> 1 << $FRACTION;
    return $fmul(p * $bitcast(half), $bitcast((biased << $FRACTION) - half));
}

// e^(x + low) * 2^shift, where `low` is a few ulps of x at most.
$V $T __exp($V $T x, $V $T low, uniform $T shift) {
    $V $T bounded = $fmin_fast(($V $T)$const(exp_most_$T), $fmax_fast(($V $T)$const(exp_least_$T), x));
    uniform $T rounder = $ROUNDER + 2 * $BIAS + shift;
    $V $T rounded = bounded * $const(log2_e_$T) + rounder, n = rounded - rounder;
    $V $T r = bounded - n * $const(ln2_high_$T) - (n * $const(ln2_low_$T) - low);
    return __scale(r + r * r * $poly(exp_$T, r) + 1, rounded);
}

$V $T exp($V $T x) {
    $V $T bounded = $fmin_fast(($V $T)$const(exp_most_$T), $fmax_fast(($V $T)$const(exp_least_$T), x));
    $V $T rounded = bounded * $const(log2_e_$T) + ($ROUNDER + 2 * $BIAS), n = rounded - ($ROUNDER + 2 * $BIAS);
    $V $T r = bounded - n * $const(ln2_high_$T) - n * $const(ln2_low_$T);
    return __scale(r + r * r * $poly(exp_$T, r) + 1, rounded);
}

$V $T expm1($V $T x) {
    $V $T bounded = $fmin_fast(($V $T)$const(expm1_most_$T), $fmax_fast(-40, x));
    $V $T rounded = bounded * $const(log2_e_$T) + ($ROUNDER + ($BIAS - 1)), n = rounded - ($ROUNDER + ($BIAS - 1));
    $V $T r = bounded - n * $const(ln2_high_$T) - n * $const(ln2_low_$T);
    $V $T small = r + r * r * $poly(expm1_$T, r), half_power = $bitcast($bitcast<$U>(rounded) << $FRACTION);
    return $fcopysign(n == 0 ? small : 2 * (half_power * small + (half_power - 0.5f)), x);
}

// Gives f, for x = (1 + f) * 2^exponent with 1 + f between the square roots of 1/2 and 2.
// If x is not positive and finite, the exponent is its logarithm.
$V $T __log_parts($V $T x, $V $T &exponent) {
    $V $T normal = x, offset = 0x1p${FRACTION}$F + $BIAS;
    if (__rarely(!(x >= $SMALLEST && x <= $LARGEST))) {
        normal = x < $SMALLEST ? x * 0x1p${FRACTION}$F : x;
        $V $T special = x == 0 ? $INFINITY : x > 0 ? -x : $NAN;
        offset = x > 0 && x <= $LARGEST ? (x < $SMALLEST ? offset + $FRACTION : offset) : special;
    }
    uniform $U root = __builtin(uniform $U, bitcast, $const(sqrt_half_$T)), one = (uniform $U)$BIAS << $FRACTION;
    $V $U bits = $bitcast<$U>(normal) + (one - root);
    exponent = $bitcast(bits >> $FRACTION | (uniform $U)($BIAS + $FRACTION) << $FRACTION) - offset;
    return $bitcast((bits & ((uniform $U)1 << $FRACTION) - 1) + root) - 1;
}

$V $T log1p($V $T x) {
    $V $T sum = 1 + x, logarithm = log(sum);
    $V $T corrected = $fcopysign(logarithm + (x - (sum - 1)) / sum, x);
    return $fabs(logarithm) <= $LARGEST ? corrected : logarithm;
}

// Gives C's result where `power`, which is |x|^y, is not yet that.
$V $T __signed_power($V $T x, $V $T y, $V $T power) {
    $V $T result = power;
    if (__rarely(!(x > 0 && power >= 0))) {
        $V $T size = $fabs(x), half = 0.5f * y;
        $V bool whole = $trunc(y) == y, endless = $fabs(y) > $LARGEST && size >= 0;
        $V $T limit = size == 1 ? 1 : (size < 1) == (y < 0) ? $INFINITY : 0;
        $V $T real = whole && $trunc(half) != half ? $fcopysign(power, x) : power;
        result = y == 0 || x == 1 ? 1 : endless ? limit : x < 0 && size <= $LARGEST && !whole ? $NAN : real;
    }
    return result;
}

// For a positive, normal x. A number's top bits are nearly its logarithm, so a third of them gives r, the inverse
// of the root, to 4%. The series of (1 - e)^(-1/3) improves that, and Newton's method gives the last bits.
$V $T __cube_root($V $T x) {
    uniform int low_bits = $SIGN - 31;
    uniform float offset = (4.f / 3 * $BIAS - 0.06f) * (1 << $FRACTION - low_bits);
    $V int guess = ($V int)(offset - ($V int)($bitcast<$U>(x) >> low_bits) * (1.f / 3));
    $V $T r = $bitcast(($V $U)($V uint32)guess << low_bits), e = 1 - x * r * (r * r);
    r += r * e * (1.$F / 3 + e * (2.$F / 9 + e * (14.$F / 81)));
    if (low_bits > 0)
        r += r * (1.$F / 3) * (1 - x * r * (r * r));
    $V $T near = x * r * r;
    return near - (near - x / (near * near)) * (1.$F / 3);
}

$V $T cbrt($V $T x) {
    $V $T size = $fabs(x), root = __cube_root(size);
    $V bool is_normal = size >= $SMALLEST && size <= $LARGEST;
    if (__rarely(!is_normal)) {
        $V $T of_denormal = __cube_root(size * 0x1p54f) * 0x1p-18f;
        root = is_normal ? root : size > 0 && size < $SMALLEST ? of_denormal : size;
    }
    return $fcopysign(root, x);
}

$V $T sinh($V $T x) {
    $V $T size = $fabs(x), z = x * x, half = __exp(size, ($V $T)0, -1.$F);
    return $fcopysign(size < 1 ? size + size * z * $poly(sinh_$T, z) : half - 0.25f / half, x);
}

$V $T cosh($V $T x) {
    $V $T half = __exp($fabs(x), ($V $T)0, -1.$F);
    return half + 0.25f / half;
}

$V $T tanh($V $T x) {
    $V $T grown = expm1(2 * $fmin_fast(20, $fabs(x)));
    return $fcopysign(grown / (grown + 2), x);
}

// For x >= 0. The polynomial is (1 + 2x) * e^(x^2) * erfc(x) - 1, on x mapped into (-1, 1).
$V $T __erfc($V $T x) {
    $V $T a = $fmin_fast(($V $T)$const(erfc_most_$T), x), square = $fma(a, a, 0);
    $V $T t = (a - $const(erfc_middle_$T)) / (a + $const(erfc_middle_$T));
    return (1 + $poly(erfc_$T, t)) / (1 + 2 * a) * __exp(-square, -__product_error(a, a, square), 0.$F);
}

$V $T erfc($V $T x) {
    $V $T size = $fabs(x), z = x * x;
    if (size < 0.5f)
        return 1 - (x + x * $poly(erf_$T, z));
    $V $T tail = __erfc(size);
    return x < 0 ? 2 - tail : tail;
}
@end

@for T = float
// From 1 on, a polynomial gives the fourth root of erfc, which falls far more gently than erfc does.
$V float erf($V float x) {
    $V float size = $fabs(x), z = x * x, t = $fmin_fast(4.25f, size) - 1;
    $V float root = $poly(erf_tail_float, t), square = root * root;
    return $fcopysign(select(size < 1, size + size * $poly(erf_float, z), 1 - square * square), x);
}

$V float log($V float x) {
    $V float e;
    $V float f = __log_parts(x, e);
    return e * $const(ln2_float) + (f + f * f * $poly(log_float, f));
}

// log2 |x| is e + l. The product y * e is never rounded, so the error grows with y but not with x.
$V float pow($V float x, $V float y) {
    $V float e;
    $V float f = __log_parts($fabs(x), e), l = f * $const(log2_e_float) + f * f * $poly(log2_float, f);
    $V float rounded = $fmin_fast(129, $fmax_fast(-254, y * (e + l))) + (0x1.8p23f + 254);
    $V float rest = (0x1.8p23f + 254) - rounded;
    if (__builtin(uniform bool, option_has_fma)) {
        rest = $fma(y, e, rest);
    } else {
        // Twelve bits, and never zero, as e may be infinite.
        $V float head = $bitcast($bitcast<uint32>(y) & 0xfffff000u | 0x1000);
        rest = head * e + rest + (y - head) * $fmin_fast(256, $fmax_fast(-256, e));
    }
    $V float r = $fmin_fast(1, $fmax_fast(-1, $fma(y, l, rest)));
    return __signed_power(x, y, __scale(1 + r * $poly(exp2_float, r), rounded));
}
@end

@for T = double
$V double erf($V double x) {
    $V double size = $fabs(x), z = x * x;
    return $fcopysign(size < 1 ? size + size * $poly(erf_double, z) : 1 - __erfc(size), x);
}

// Here log(1 + f) is 2 atanh(s), for s = f / (2 + f).
$V double log($V double x) {
    $V double e;
    $V double f = __log_parts(x, e), s = f / (2 + f), z = s * s, half_square = 0.5f * f * f;
    $V double rest = z * (2.d / 3 + z * $poly(log_double, z));
    return e * $const(ln2_high_double) + (f - (half_square - (s * (half_square + rest) + e * $const(ln2_low_double))));
}

// The logarithm is carried as the sum of two doubles.
$V double pow($V double x, $V double y) {
    $V double e;
    $V double f = __log_parts($fabs(x), e), d = 2 + f, s = f / d, back = $fma(s, d, 0);
    $V double s_low = (f - back - __product_error(s, d, back) - s * (f - (d - 2))) / d;
    $V double z = $fma(s, s, 0), cube = $fma(z, s, 0), thirds = 2.d / 3, term = $fma(cube, thirds, 0);
    $V double cube_low = __product_error(z, s, cube) + __product_error(s, s, z) * s;
    $V double term_low = __product_error(cube, thirds, term) + cube_low * thirds + cube * $const(two_thirds_low);
    $V double series = 2 * s + term, whole = e * $const(ln2_high_double), sum = whole + series;
    $V double small = 2 * s_low * (1 + z) + term_low + cube * z * $poly(log_double, z) + e * $const(ln2_low_double);
    $V double rest = (2 * s - series + term) + (whole - sum + series) + small;
    $V double high = $fabs(e) < 2048 ? sum + rest : e, product = $fma(y, high, 0);
    $V double low = __product_error(y, high, product) + y * (sum - high + rest);
    return __signed_power(x, y, __exp(product, $fabs(low) < 0x1p-30f ? low : 0, 0.d));
}
@end
@end
