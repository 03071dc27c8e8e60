// race: group=narrow out=u8 n=16384
// Converts video whose chroma has half the resolution to packed colour bytes.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform uint8 dst[], uniform int n) {
    const uniform uint8 *uniform planes = (const uniform uint8 *uniform)bits;
    foreach (i = 0 ... n) {
        int y = 298 * ((int)planes[i] - 16) + 128;
        int u = (int)planes[n + i / 2] - 128, v = (int)planes[2 * n + i / 2] - 128;
        dst[3 * i] = clamp((y + 409 * v) >> 8, 0, 255);
        dst[3 * i + 1] = clamp((y - 100 * u - 208 * v) >> 8, 0, 255);
        dst[3 * i + 2] = clamp((y + 516 * u) >> 8, 0, 255);
    }
}
