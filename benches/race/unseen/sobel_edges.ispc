// race: group=narrow out=u8 n=128
// Gives the strength of the edges in an image of bytes.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform uint8 dst[], uniform int n) {
    const uniform uint8 *uniform image = (const uniform uint8 *uniform)bits;
    foreach (y = 1 ... n - 1, x = 1 ... n - 1) {
        int at = y * n + x;
        int across = image[at - n + 1] + 2 * (int)image[at + 1] + image[at + n + 1];
        across -= image[at - n - 1] + 2 * (int)image[at - 1] + image[at + n - 1];
        int down = image[at + n - 1] + 2 * (int)image[at + n] + image[at + n + 1];
        down -= image[at - n - 1] + 2 * (int)image[at - n] + image[at - n + 1];
        dst[at] = min(abs(across) + abs(down), 255);
    }
}
