// An index may have any integer type of 32 or 64 bits, which goes on to the dimensions after it.
// run: wide(i32[0*5] => [0 1 2 3 4], 2147483646)
// run: wide(i32[0*5] => [0 1 2 3 4], -9223372036854775807)
// run: wide(i32[0*5] => [0 1 2 3 4], 9223372036854775802)
export void wide(uniform int out[], uniform int64 first) {
    foreach (int64 i = first ... first + 5)
        out[i - first] = (int)(i - first);
}

// run: natural(0x7ffffff0, 0x80000013) == 35
// run: natural(0xffffffe0, 0xffffffff) == 31
// run: natural(3, 1) == 0
export uniform int64 natural(uniform uint32 start, uniform uint32 end) {
    int count = 0;
    foreach (uint32 i = start ... end)
        count += i >= start && i < end ? 1 : 100;
    return reduce_add(count);
}

// run: tiles(4294967294) == 60
export uniform int64 tiles(uniform int64 first) {
    int64 sum = 0;
    foreach_tiled (int64 y = first ... first + 3, x = -first ... 5 - first)
        sum += (y - first) * (x + first) + 2;
    return reduce_add(sum);
}

// No counter steps past the largest integer.
// run: at_the_top(2147483647) == 15
export uniform int64 at_the_top(uniform int end) {
    int count = 0;
    foreach_tiled (y = end - 3 ... end, x = end - 5 ... end)
        ++count;
    return reduce_add(count);
}

// A bound of another type is fine while its value fits.
// run: converted(-2, 7, 9.5) == 18
export uniform int64 converted(uniform int64 start, uniform uint32 middle, uniform float end) {
    int count = 0;
    foreach (i = start ... middle)
        ++count;
    foreach (i = 0 ... end)
        ++count;
    return reduce_add(count);
}
