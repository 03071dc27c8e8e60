// race: group=compute out=i32 n=8192
// Interleaves the bits of three coordinates into a 64-bit key.
static inline uint64 spread(uint32 value) {
    uint64 x = value & 0x1fffff;
    x = (x | x << 32) & 0x1f00000000ffffull;
    x = (x | x << 16) & 0x1f0000ff0000ffull;
    x = (x | x << 8) & 0x100f00f00f00f00full;
    x = (x | x << 4) & 0x10c30c30c30c30c3ull;
    return (x | x << 2) & 0x1249249249249249ull;
}

export void run(const uniform float floats[], const uniform uint32 bits[], uniform int dst[], uniform int n) {
    uniform uint64 *uniform keys = (uniform uint64 *uniform)dst;
    foreach (i = 0 ... n)
        keys[i] = spread(bits[3 * i]) | spread(bits[3 * i + 1]) << 1 | spread(bits[3 * i + 2]) << 2;
}
