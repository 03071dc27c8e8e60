// race: group=library out=i32 n=16384
// Scales numbers that are stored in half precision.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform int dst[], uniform int n) {
    uniform int16 *uniform halves = (uniform int16 *uniform)dst;
    const uniform uint16 *uniform source = (const uniform uint16 *uniform)bits;
    foreach (i = 0 ... n)
        halves[i] = float_to_half(half_to_float(source[i] & 0x0fff | 0x3000) * 0.75f);
}
