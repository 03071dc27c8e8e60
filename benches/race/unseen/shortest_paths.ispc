// race: group=loops out=i32 n=40
// Finds the shortest paths between all pairs of places, in place.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform int dst[], uniform int n) {
    foreach (k = 0 ... n * n)
        dst[k] = bits[k] & 1023;
    for (uniform int via = 0; via < n; ++via)
        for (uniform int from = 0; from < n; ++from) {
            uniform int first = dst[from * n + via];
            foreach (to = 0 ... n)
                dst[from * n + to] = min(dst[from * n + to], first + dst[via * n + to]);
        }
}
