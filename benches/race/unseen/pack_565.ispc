// race: group=narrow out=i32 n=16384
// Packs colours into 16 bits, with an ordered dither.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform int dst[], uniform int n) {
    uniform uint16 *uniform packed = (uniform uint16 *uniform)dst;
    foreach (i = 0 ... n) {
        uint32 colour = bits[i];
        uint32 dither = (i & 3) * 2;
        uint32 r = min((colour & 255) + dither, 255u) >> 3;
        uint32 g = min((colour >> 8 & 255) + dither / 2, 255u) >> 2;
        uint32 b = min((colour >> 16 & 255) + dither, 255u) >> 3;
        packed[i] = r << 11 | g << 5 | b;
    }
}
