// race: group=memory out=f32 n=2048 tolerance=1e-4
// Sends each sample down eight trees whose nodes are in one array.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n) {
        float score = 0;
        for (uniform int tree = 0; tree < 8; ++tree) {
            int node = 1;
            while (node < 32) {
                int feature = bits[64 * tree + node] & 7;
                node = 2 * node + (floats[1024 + 8 * i + feature] < floats[64 * tree + node] ? 0 : 1);
            }
            score += floats[64 * tree + node];
        }
        dst[i] = score;
    }
}
