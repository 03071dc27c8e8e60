// race: group=loops out=f32 n=512
// Keeps the three largest of 24 scores in each lane.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n) {
        float first = 0, second = 0, third = 0;
        for (uniform int k = 0; k < 24; ++k) {
            float score = floats[k * n + i];
            if (score > first) {
                third = second;
                second = first;
                first = score;
            } else if (score > second) {
                third = second;
                second = score;
            } else if (score > third) {
                third = score;
            }
        }
        dst[i] = first;
        dst[n + i] = second;
        dst[2 * n + i] = third;
    }
}
