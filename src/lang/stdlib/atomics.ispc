// Atomic updates, and what else a program asks of the processor and the system.

@table words: T S LOW HIGH =
    int32  s 0x80000000u           0x7fffffff,
    uint32 u 0                     0xffffffffu,
    int64  s 0x8000000000000000ull 0x7fffffffffffffffll,
    uint64 u 0                     0xffffffffffffffffull
@table numbers: T = int32, uint32, int64, uint64, float, double
@table scopes: SCOPE = local, global

// One update of one place.
@for V = uniform
@for words
@for NAME OP = add iadd, and band, or bor, xor bxor, swap swap
uniform $T atomic_${NAME}_global(uniform $T * uniform at, uniform $T value) { return $atomic_$OP(at, value); }
@end
@for NAME = min, max
uniform $T atomic_${NAME}_global(uniform $T * uniform at, uniform $T value) { return $atomic_${S}$NAME(at, value); }
@end
uniform $T atomic_subtract_global(uniform $T * uniform at, uniform $T value) { return $atomic_iadd(at, $ineg(value)); }
uniform $T atomic_compare_exchange_global(uniform $T * uniform at, uniform $T expected, uniform $T value) {
    return $atomic_cas(at, expected, value);
}
@for NAME OP = add iadd, subtract isub, and band, or bor, xor bxor
uniform $T __combine_$NAME(uniform $T a, uniform $T b) { return $$OP(a, b); }
@end
@end

@for floats
uniform $T __combine_add(uniform $T a, uniform $T b) { return a + b; }
uniform $T __combine_subtract(uniform $T a, uniform $T b) { return a - b; }
@for NAME = add, subtract, min, max
uniform $T atomic_${NAME}_global(uniform $T * uniform at, uniform $T value) {
    uniform $U seen = $bitcast<$U>(*at), old;
    do {
        old = seen;
        seen = $atomic_cas<$U>(at, old, $bitcast<$U>(__combine_$NAME($bitcast(old), value)));
    } while (seen != old);
    return $bitcast(old);
}
@end
uniform $T atomic_swap_global(uniform $T * uniform at, uniform $T value) {
    return $bitcast($atomic_swap<$U>(at, $bitcast<$U>(value)));
}
uniform $T atomic_compare_exchange_global(uniform $T * uniform at, uniform $T expected, uniform $T value) {
    return $bitcast($atomic_cas<$U>(at, $bitcast<$U>(expected), $bitcast<$U>(value)));
}
@end
@end

@for numbers
uniform $T __combine_min(uniform $T a, uniform $T b) { return min(a, b); }
uniform $T __combine_max(uniform $T a, uniform $T b) { return max(a, b); }
uniform $T __combine_swap(uniform $T a, uniform $T b) { return b; }
uniform $T atomic_compare_exchange_local(uniform $T * uniform at, uniform $T expected, uniform $T value) {
    uniform $T old = *at;
    if (old == expected)
        *at = value;
    return old;
}
@for scopes; P = uniform, varying
$T atomic_compare_exchange_$SCOPE(uniform $T * $P at, $T expected, $T value) {
    $T old;
    foreach_active (i) {
        uniform $T wanted = extract(expected, (uniform int)i), given = extract(value, (uniform int)i);
        old = atomic_compare_exchange_$SCOPE((uniform $T * uniform)__lane(at, i), wanted, given);
    }
    return old;
}
@end
@end

// Updates of each lane's own place are made one lane after another.
@for NAME TYPES = add numbers, subtract numbers, min numbers, max numbers, swap numbers, and words, or words, xor words
@for $TYPES
uniform $T atomic_${NAME}_local(uniform $T * uniform at, uniform $T value) {
    uniform $T old = *at;
    *at = __combine_$NAME(old, value);
    return old;
}
@for scopes
$T atomic_${NAME}_$SCOPE(uniform $T * varying at, $T value) {
    $T old;
    foreach_active (i)
        old = atomic_${NAME}_$SCOPE((uniform $T * uniform)__lane(at, i), extract(value, (uniform int)i));
    return old;
}
@end
@end
@end

// One place is updated once for the whole gang. Each lane gets what it would have, had the lanes taken turns.
@for V = varying
@for words
@for scopes; NAME OP = add iadd, subtract isub
$T atomic_${NAME}_$SCOPE(uniform $T * uniform at, $T value) {
    return $$OP($splat(atomic_${NAME}_$SCOPE(at, reduce_add(value))), exclusive_scan_add(value));
}
@end
@for NAME OP NEUTRAL = min ${S}min $HIGH, max ${S}max $LOW, and band -1, or bor 0, xor bxor 0
// Combines `first` with the values of the earlier lanes that are on.
$T __scan_$NAME(uniform $T first, $T value) {
    $T neutral = ($T)$NEUTRAL, scan = $select(programIndex > 0, rotate($select(__mask, value, neutral), -1), $splat(first));
    unmasked {
        @for STEP = 1, 2, 4, 8, 16, 32
        if (programCount > $STEP)
            scan = $$OP(scan, $select(programIndex >= $STEP, rotate(scan, -$STEP), neutral));
        @end
    }
    return scan;
}
@for scopes
$T atomic_${NAME}_$SCOPE(uniform $T * uniform at, $T value) {
    uniform $T combined = __builtin(uniform $T, reduce_$OP, $select(__mask, value, (varying $T)$NEUTRAL));
    return __scan_$NAME(atomic_${NAME}_$SCOPE(at, combined), value);
}
@end
@end
@end

@for numbers; scopes
$T atomic_swap_$SCOPE(uniform $T * uniform at, $T value) {
    uniform $T last = extract(value, 63 - (uniform int)count_leading_zeros(lanemask()));
    int previous = __scan_max(-1, programIndex);
    return $select(previous < 0, $splat(atomic_swap_$SCOPE(at, last)), shuffle(value, previous));
}
@end

// The order of floats matters, to their rounding and to what a NaN does.
@for floats; NAME = add, subtract, min, max
uniform $T __in_turn_$NAME(uniform $T first, $T value, $T &old) {
    uniform $T current = first;
    foreach_active (i) {
        old = current;
        current = __combine_$NAME(current, extract(value, (uniform int)i));
    }
    return current;
}
$T atomic_${NAME}_local(uniform $T * uniform at, $T value) {
    $T old;
    *at = __in_turn_$NAME(*at, value, old);
    return old;
}
$T atomic_${NAME}_global(uniform $T * uniform at, $T value) {
    $T old;
    uniform $T seen = *at, expected;
    do {
        expected = seen;
        seen = atomic_compare_exchange_global(at, expected, __in_turn_$NAME(expected, value, old));
    } while (intbits(seen) != intbits(expected));
    return old;
}
@end
@end

@for scopes; P V = uniform uniform, uniform varying, varying varying
void * $V atomic_swap_$SCOPE(void * uniform * $P at, void * $V value) {
    return (void * $V)atomic_swap_$SCOPE((uniform uint64 * $P)at, ($V uint64)value);
}
void * $V atomic_compare_exchange_$SCOPE(void * uniform * $P at, void * $V expected, void * $V value) {
    return (void * $V)atomic_compare_exchange_$SCOPE((uniform uint64 * $P)at, ($V uint64)expected, ($V uint64)value);
}
@end

void memory_barrier() { __builtin(void, fence); }

uniform int64 clock() { return __builtin(uniform int64, clock); }

// From here on, this thread flushes denormals to zero.
void fastmath() {
    uniform int flushing = __builtin(uniform int, option_flush_denormal_bits);
    __builtin(void, set_float_mode, __builtin(uniform int, get_float_mode) | flushing);
}

// The numbers are ALL_PROCESSOR_GROUPS and _SC_NPROCESSORS_ONLN.
uniform int num_cores() {
    if (__builtin(uniform bool, option_windows))
        return __builtin(uniform int, call_c, GetActiveProcessorCount, 0xffff);
    return __builtin(uniform int, call_c, sysconf, __builtin(uniform bool, option_bsd) ? 58 : 84);
}
