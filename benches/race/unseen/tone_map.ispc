// race: group=library out=f32 n=4096 tolerance=1e-3
// Compresses the range of a bright image, and applies a gamma.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n) {
        float light = log(1 + 40 * floats[i]);
        dst[i] = pow(0.01f + light / (1 + light), 1 / 2.2f);
    }
}
