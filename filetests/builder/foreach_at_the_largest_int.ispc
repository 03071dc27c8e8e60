// The lanes past the end of the range are off even where their index wraps.
// run: count(2147483642, 2147483647) == 5
export uniform int count(uniform int start, uniform int end) {
    int seen = 0;
    foreach (i = start ... end)
        ++seen;
    return reduce_add(seen);
}
