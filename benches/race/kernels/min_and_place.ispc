// race: group=loops out=i32 n=4096
// Finds the smallest element and its index, and sums integers.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform int dst[], uniform int n) {
    float best = 2;
    int place = 0, total = 0;
    foreach (i = 0 ... n) {
        float x = floats[i];
        if (x < best) { best = x; place = i; }
    }
    foreach (i = 0 ... n)
        total += bits[i] >> 20;
    uniform float least = reduce_min(best);
    dst[0] = reduce_min(best == least ? place : n);
    dst[1] = reduce_add(total);
}
