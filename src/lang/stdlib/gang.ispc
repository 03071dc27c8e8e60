// Functions across the lanes of the gang: votes, shuffles, reductions and scans.

uniform bool any(bool v) { return __builtin(uniform bool, any, __builtin(bool, band, __mask, v)); }
uniform bool none(bool v) { return !any(v); }
uniform bool all(bool v) { return !__builtin(uniform bool, any, __builtin(bool, band_not, __mask, v)); }
uniform uint64 lanemask() { return __builtin(uniform uint64, mask_bits, __mask); }
uniform uint64 packmask(bool v) { return __builtin(uniform uint64, mask_bits, __builtin(bool, band, __mask, v)); }
uniform int popcnt(bool v) { return (uniform int)__builtin(uniform uint64, popcnt, packmask(v)); }

// Guards the code for unusual arguments, which must leave the usual ones' results as they are.
uniform bool __rarely(bool v) { return __builtin(uniform bool, any, __builtin(bool, band, __mask, v)); }
uniform bool __rarely(uniform bool v) { return v; }

uniform bool extract(bool x, uniform int i) { return (__builtin(uniform uint64, mask_bits, x) >> (i & 63) & 1) != 0; }
bool insert(bool x, uniform int i, uniform bool v) { return __builtin(bool, select, programIndex == i, (varying bool)v, x); }

@for V = varying
@for all
uniform $T extract($T x, uniform int i) { return __builtin(uniform $T, extract_at, x, i); }
$T insert($T x, uniform int i, uniform $T v) { return $select(programIndex == i, $splat(v), x); }
$T broadcast($T x, uniform int i) { return $splat(__builtin(uniform $T, extract_at, x, i)); }
$T rotate($T x, uniform int offset) { return $permute(x, $iadd<int>(programIndex, $splat<int>(offset))); }
$T shift($T x, uniform int offset) {
    int from = $iadd<int>(programIndex, $splat<int>(offset));
    return $select((uint32)from < (uint32)programCount, $permute(x, from), 0);
}
$T shuffle($T x, int from) { return $permute(x, from); }
$T shuffle($T a, $T b, int from) { return $select((from & programCount) == 0, $permute(a, from), $permute(b, from)); }

uniform bool reduce_equal($T v, uniform $T * uniform same) {
    uniform $T first = extract(v, (uniform int)count_trailing_zeros(lanemask()));
    uniform bool equal = all(v == first);
    if (equal)
        *same = first;
    return equal;
}
uniform bool reduce_equal($T v) { return all(v == extract(v, (uniform int)count_trailing_zeros(lanemask()))); }
@end

@for integers
uniform $T reduce_add($T x) { return __builtin(uniform $T, reduce_iadd, $select(__mask, x, 0)); }
uniform $T reduce_min($T x) { return __builtin(uniform $T, reduce_${S}min, $select(__mask, x, $HIGH)); }
uniform $T reduce_max($T x) { return __builtin(uniform $T, reduce_${S}max, $select(__mask, x, $LOW)); }
@end
@for floats
uniform $T reduce_add($T x) { return __builtin(uniform $T, reduce_fadd, $select(__mask, x, 0)); }
uniform $T reduce_min($T x) { return __builtin(uniform $T, reduce_fmin_fast, $select(__mask, x, $splat($INFINITY))); }
uniform $T reduce_max($T x) { return __builtin(uniform $T, reduce_fmax_fast, $select(__mask, x, $splat(-$INFINITY))); }
@end
@for NAME = reduce_add, reduce_min, reduce_max
uniform float16 $NAME(float16 x) { return (uniform float16)$NAME((float)x); }
@end

// Each step doubles the number of earlier lanes that a lane has taken in.
@for integers; NAME OP = add iadd, or bor
$T exclusive_scan_$NAME($T x) {
    $T scan = shift($select(__mask, x, 0), -1);
    unmasked {
        @for STEP = 1, 2, 4, 8, 16, 32
        if (programCount > $STEP)
            scan = $$OP(scan, shift(scan, -$STEP));
        @end
    }
    return scan;
}
@end
@for integers
$T exclusive_scan_and($T x) { return ~exclusive_scan_or(~x); }
@end
// Floats are added in order, as the rounding depends on it.
@for T = float16, float, double
$T exclusive_scan_add($T x) {
    $T addends = $select(__mask, x, 0), scan = 0;
    unmasked {
        uniform $T sum = 0;
        for (uniform int i = 1; i < programCount; i++) {
            __builtin(void, unroll_fully);
            sum += extract(addends, i - 1);
            scan = insert(scan, i, sum);
        }
    }
    return scan;
}
@end
@end
