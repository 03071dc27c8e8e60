// Copies, packed and streaming accesses, changes of layout, and prefetches.

void * uniform alloca(uniform size_t size) { return __builtin(void * uniform, alloca, (uniform uint64)size); }

@for NAME C COUNT = memcpy memcpy int32, memmove memmove int32, memcpy64 memcpy int64, memmove64 memmove int64
void $NAME(void * uniform to, const void * uniform from, uniform $COUNT count) {
    __builtin(void * uniform, call_c, $C, to, from, (uniform int64)count);
}
void $NAME(void * varying to, const void * varying from, $COUNT count) {
    foreach_active (i)
        $NAME(__lane(to, i), __lane(from, i), extract(count, (uniform int)i));
}
@end

@for NAME COUNT = memset int32, memset64 int64
void $NAME(void * uniform to, uniform int8 value, uniform $COUNT count) {
    __builtin(void * uniform, call_c, memset, to, (uniform int32)value, (uniform int64)count);
}
void $NAME(void * varying to, int8 value, $COUNT count) {
    foreach_active (i)
        $NAME(__lane(to, i), extract(value, (uniform int)i), extract(count, (uniform int)i));
}
@end

void * uniform __lane(const void * varying pointer, uniform int64 i) {
    return __builtin(void * uniform, extract_at, pointer, (uniform int)i);
}

@for V = varying; all
uniform int packed_load_active(const uniform $T from[], varying $T * uniform to) {
    uniform int count = popcnt(__mask);
    $T loaded = 0;
    if (count == programCount) {
        unmasked { loaded = from[programIndex]; }
    } else if (sizeof(uniform $T) == 8 && programCount <= 16) {
        // Wide lanes fill so many registers that loading each costs less than permuting them. A lane that is off
        // loads what the next one that is on does, or else what the last one does.
        uniform uint64 steps = lanemask() ^ 1ull << 63 - count_leading_zeros(lanemask()), place = 0;
        for (uniform int i = 0; i < programCount; i++) {
            __builtin(void, unroll_fully);
            unmasked { loaded = insert(loaded, i, from[place]); }
            place += steps >> i & 1;
        }
    } else {
        loaded = $expand($nonempty_masked_load(from, programIndex < count, loaded), __mask);
    }
    *to = loaded;
    return count;
}
@for NAME = packed_store_active, packed_store_active2
uniform int $NAME(uniform $T to[], $T value) {
    __builtin(void, compress_store, value, to, __mask);
    return (uniform int)__builtin(uniform uint64, popcnt, __builtin(uniform uint64, mask_bits, __mask));
}
@end
// Only an aligned vector can bypass the caches, and the caller has not promised one.
void streaming_store(uniform $T to[], $T value) {
    uniform uint64 alignment = min((uniform uint64)sizeof(value), __builtin(uniform uint64, option_vector_bytes));
    if (alignment < 16 || ((uniform uint64)to & (alignment - 1)) != 0)
        __builtin(void, streaming_store, value, to);
    else if (alignment == 16)
        __builtin(void, streaming_store_a16, value, to);
    else if (alignment == 32)
        __builtin(void, streaming_store_a32, value, to);
    else
        __builtin(void, streaming_store_a64, value, to);
}
void streaming_store(uniform $T to[], uniform $T value) { __builtin(void, streaming_store, value, to); }
$T streaming_load(const uniform $T from[]) { return $streaming_load(from); }
uniform $T streaming_load_uniform(const uniform $T from[]) { return __builtin(uniform $T, streaming_load, from); }
@end

@for T = int32, int64
uniform int packed_store_active(bool active, uniform $T to[], $T value) {
    __builtin(void, compress_store, value, to, and(__mask, active));
    return popcnt(active);
}
@end

// These ignore the mask. `coalesce` makes wide accesses and shuffles of them.
@for T = int32, int64, float, double
void aos_to_soa2(const uniform $T a[], varying $T * uniform x, varying $T * uniform y) {
    unmasked {
        $T a0 = a[2 * programIndex], a1 = a[2 * programIndex + 1];
        *x = a0, *y = a1;
    }
}
void aos_to_soa3(const uniform $T a[], varying $T * uniform x, varying $T * uniform y, varying $T * uniform z) {
    unmasked {
        $T a0 = a[3 * programIndex], a1 = a[3 * programIndex + 1], a2 = a[3 * programIndex + 2];
        *x = a0, *y = a1, *z = a2;
    }
}
void aos_to_soa4(const uniform $T a[], varying $T * uniform x, varying $T * uniform y, varying $T * uniform z,
                 varying $T * uniform w) {
    unmasked {
        int i = 4 * programIndex;
        $T a0 = a[i], a1 = a[i + 1], a2 = a[i + 2], a3 = a[i + 3];
        *x = a0, *y = a1, *z = a2, *w = a3;
    }
}
void soa_to_aos2($T x, $T y, uniform $T a[]) {
    unmasked { a[2 * programIndex] = x, a[2 * programIndex + 1] = y; }
}
void soa_to_aos3($T x, $T y, $T z, uniform $T a[]) {
    unmasked { a[3 * programIndex] = x, a[3 * programIndex + 1] = y, a[3 * programIndex + 2] = z; }
}
void soa_to_aos4($T x, $T y, $T z, $T w, uniform $T a[]) {
    unmasked {
        int i = 4 * programIndex;
        a[i] = x, a[i + 1] = y, a[i + 2] = z, a[i + 3] = w;
    }
}
@end

@for NAME CACHE = prefetch_l1 l1, prefetch_l2 l2, prefetch_l3 l3, prefetch_nt once,
    prefetchw_l1 write, prefetchw_l2 write, prefetchw_l3 write
void $NAME(const void * uniform pointer) { __builtin(void, prefetch_$CACHE, pointer); }
void $NAME(const void * varying pointer) {
    foreach_active (i)
        __builtin(void, prefetch_$CACHE, __lane(pointer, i));
}
@end
// The size matters only to a GPU.
@for both; NAME = prefetch_l1, prefetch_l2, prefetch_l3, prefetch_nt
void $NAME(const void * $V pointer, uniform int8 size) { $NAME(pointer); }
@end
