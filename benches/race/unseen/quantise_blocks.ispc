// race: group=narrow out=u8 n=512
// Turns blocks of 32 floats into bytes, each block by its own scale.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform uint8 dst[], uniform int n) {
    for (uniform int block = 0; block < n; ++block) {
        float largest = 0;
        foreach (k = 0 ... 32)
            largest = max(largest, floats[32 * block + k]);
        uniform float scale = reduce_max(largest) > 0.95f ? 128 : 256;
        foreach (k = 0 ... 32)
            dst[32 * block + k] = (int)(floats[32 * block + k] * scale);
    }
}
