// race: group=uniform out=i32 n=2048
// Joins sets with path halving, in scalar code.
static inline uniform int root(uniform int parents[], uniform int item) {
    while (parents[item] != item) {
        parents[item] = parents[parents[item]];
        item = parents[item];
    }
    return item;
}

export void run(const uniform float floats[], const uniform uint32 bits[], uniform int dst[], uniform int n) {
    foreach (i = 0 ... n) dst[i] = i;
    for (uniform int edge = 0; edge < n; ++edge) {
        uniform int a = root(dst, bits[2 * edge] & (n - 1)), b = root(dst, bits[2 * edge + 1] & (n - 1));
        if (a != b)
            dst[max(a, b)] = min(a, b);
    }
}
