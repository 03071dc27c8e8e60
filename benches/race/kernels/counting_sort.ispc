// race: group=uniform out=i32 n=8192
// Sorts words by their lowest byte.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform int dst[], uniform int n) {
    uniform int starts[256];
    foreach (k = 0 ... 256) starts[k] = 0;
    for (uniform int i = 0; i < n; ++i)
        ++starts[bits[i] & 255];
    uniform int total = 0;
    foreach (k = 0 ... 256) {
        int count = starts[k];
        starts[k] = total + exclusive_scan_add(count);
        total += (uniform int)reduce_add(count);
    }
    for (uniform int i = 0; i < n; ++i)
        dst[starts[bits[i] & 255]++] = bits[i];
}
