// An index that wraps on trips that do not use it stays narrow, and so does one that is also data.
// flags: --wrap-signed-int
// run: sometimes(i32[5 7], 1073741824, 9) == 15
// run: as_data(i64[0*3] => [2147483646 2147483647 -2147483648], 2147483646, 3)
export uniform int sometimes(uniform int data[], uniform int step, uniform int n) {
    uniform int sum = 0;
    for (uniform int trip = 0, at = 0; trip < n; trip++, at += step)
        if (at >= 0 && at < 2)
            sum += data[at];
    return sum;
}

export void as_data(uniform int64 out[], uniform int first, uniform int n) {
    for (uniform int i = 0; i < n; i++)
        out[i] = first + i;
}
