// What `--math-lib=system` puts in place of our own functions: the C library's, one lane at a time.

@table unary: NAME = sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, exp, expm1, log, log1p, cbrt, erf, erfc
@table binary: NAME = atan2, pow

@for unary
uniform float16 __system_$NAME(uniform float16 x) { return (uniform float16)$NAME((uniform float)x); }
uniform float __system_$NAME(uniform float x) { return __builtin(uniform float, call_c, ${NAME}f, x); }
uniform double __system_$NAME(uniform double x) { return __builtin(uniform double, call_c, $NAME, x); }
@for T = float16, float, double
$T __system_$NAME($T x) {
    $T result;
    foreach_active (i)
        result = $NAME(extract(x, (uniform int)i));
    return result;
}
@end
@end

@for binary
uniform float16 __system_$NAME(uniform float16 a, uniform float16 b) {
    return (uniform float16)$NAME((uniform float)a, (uniform float)b);
}
uniform float __system_$NAME(uniform float a, uniform float b) { return __builtin(uniform float, call_c, ${NAME}f, a, b); }
uniform double __system_$NAME(uniform double a, uniform double b) { return __builtin(uniform double, call_c, $NAME, a, b); }
@for T = float16, float, double
$T __system_$NAME($T a, $T b) {
    $T result;
    foreach_active (i)
        result = $NAME(extract(a, (uniform int)i), extract(b, (uniform int)i));
    return result;
}
@end
@end

@for both; T = float16, float, double
void __system_sincos($V $T x, $V $T * uniform s, $V $T * uniform c) {
    *s = sin(x);
    *c = cos(x);
}
@end
