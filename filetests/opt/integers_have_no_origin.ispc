// A distance between pointers is a number. The store is into `to`, so the load of `to[0]` sees it.
// run: by_distance(i8[0*4] => [5 6 7 8], i8[0..4], 4) == 20
export uniform int by_distance(uniform int8 to[], const uniform int8 from[], uniform int n) {
    uniform int sum = 0;
    for (const uniform int8 *uniform p = from; p < from + n; ++p) {
        to[(uniform int64)p - (uniform int64)from] = *p + 5;
        sum += to[0];
    }
    return sum;
}

// An address that is made of integers may lead anywhere, whichever pointers went into it.
// run: through_integers(i32[0] => [7], i32[0], 0) == 7
export uniform int through_integers(uniform int a[], uniform int b[], uniform int64 zero) {
    uniform int64 distance = ((uniform int64)a - (uniform int64)b) ^ zero;
    a[0] = 1;
    *(uniform int *uniform)((uniform int64)b + distance) = 7;
    return a[0];
}

// That holds for locals too.
// run: between_locals(0) == 7
export uniform int between_locals(uniform int64 zero) {
    uniform int a[2] = {1, 1}, b[2] = {2, 2};
    uniform int64 distance = ((uniform int64)a - (uniform int64)b) ^ zero;
    *(uniform int *uniform)((uniform int64)b + distance) = 7;
    return a[0];
}
