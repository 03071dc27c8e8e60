// Where the list is written is not known before the loop, so each write is tested. The last of these hits `sum`.
// run: keep_odd(i32[0*4] => [3 5 0 16], i32[3 2 5 6], 3, 4)
// run: keep_odd(i32[0*4] => [3 11 0 0], i32[3 2 5 6], 1, 4)
export void keep_odd(uniform int memory[], const uniform int from[], uniform int sum_at, uniform int n) {
    uniform int *uniform sum = memory + sum_at, *uniform next = memory;
    for (uniform int i = 0; i < n; ++i) {
        *sum += from[i];
        if (from[i] & 1)
            *next++ = from[i];
    }
}
