// race: group=narrow out=u8 n=16384
// Writes each byte as two hexadecimal characters.
static inline uint8 digit(uint8 nibble) { return nibble < 10 ? nibble + 48 : nibble + 87; }

export void run(const uniform float floats[], const uniform uint32 bits[], uniform uint8 dst[], uniform int n) {
    const uniform uint8 *uniform bytes = (const uniform uint8 *uniform)bits;
    foreach (i = 0 ... n) {
        dst[2 * i] = digit(bytes[i] >> 4);
        dst[2 * i + 1] = digit(bytes[i] & 15);
    }
}
