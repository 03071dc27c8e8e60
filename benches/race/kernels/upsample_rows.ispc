// race: group=memory out=f32 n=16384
// Doubles a signal, reverses one, and repeats a short pattern.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n) dst[i] = floats[i / 2] * floats[50000 + (i & 1)];
    foreach (i = 0 ... n) dst[n + i] = floats[n - 1 - i];
    foreach (i = 0 ... n) dst[2 * n + i] = floats[i] * floats[50000 + i % 3];
}
