// One pass of a tent filter: each byte with its neighbours, which lie `step` bytes apart.
export void blur(const uniform uint8 src[], uniform uint8 dst[], uniform int count, uniform int step,
                 uniform int radius) {
    uniform int total = (radius + 1) * (radius + 1);
    foreach (i = 0 ... count) {
        uint32 sum = total / 2;
        for (uniform int k = -radius; k <= radius; ++k)
            sum += (uint32)src[i + (radius + k) * step] * (radius + 1 - abs(k));
        dst[i] = sum / total;
    }
}
