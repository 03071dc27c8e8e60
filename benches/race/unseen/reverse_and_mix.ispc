// race: group=memory out=f32 n=16384 tolerance=1e-4
// Fades a stereo signal into a second one that is played backwards.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n) {
        float share = (float)i / n;
        float backwards = floats[3 * n - 1 - i];
        dst[2 * i] = 1 + floats[2 * i] + share * (backwards - floats[2 * i]);
        dst[2 * i + 1] = 1 + floats[2 * i + 1] + share * (backwards - floats[2 * i + 1]);
    }
}
