// race: group=compute out=i32 n=1024
// Raises numbers to one power, modulo a prime, by Montgomery's multiplication.
static inline uint32 times(uint32 a, uint32 b) {
    uint64 product = (uint64)a * b;
    uint32 multiple = (uint32)product * 998244351u;
    uint32 reduced = (product + (uint64)multiple * 998244353u) >> 32;
    return reduced >= 998244353u ? reduced - 998244353u : reduced;
}

export void run(const uniform float floats[], const uniform uint32 bits[], uniform int dst[], uniform int n) {
    foreach (i = 0 ... n) {
        uint32 base = bits[i] >> 3, result = 301989884u;
        for (uniform uint32 power = bits[n] >> 12; power != 0; power >>= 1) {
            if (power & 1)
                result = times(result, base);
            base = times(base, base);
        }
        dst[i] = result;
    }
}
