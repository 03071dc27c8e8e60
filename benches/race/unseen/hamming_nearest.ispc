// race: group=library out=i32 n=4096
// Counts the bits in which descriptors differ from a query, and finds the least count.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform int dst[], uniform int n) {
    int least = 1000;
    foreach (i = 0 ... n) {
        int distance = 0;
        for (uniform int word = 0; word < 4; ++word)
            distance += popcnt((int)(bits[4 + word * n + i] ^ bits[word]));
        dst[1 + i] = distance;
        least = min(least, distance);
    }
    dst[0] = reduce_min(least);
}
