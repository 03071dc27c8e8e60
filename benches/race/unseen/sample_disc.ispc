// race: group=calls out=f32 n=2048 tolerance=1e-4
// Draws points in a disc by rejection, from a generator that is passed by pointer.
struct Generator { uint32 state; };

static float next(varying Generator *uniform generator) {
    generator->state ^= generator->state << 13;
    generator->state ^= generator->state >> 17;
    generator->state ^= generator->state << 5;
    return (int)(generator->state >> 22) / 512.0f - 1;
}

export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n) {
        Generator generator = {bits[i] | 1};
        float x, y;
        do {
            x = next(&generator);
            y = next(&generator);
        } while (x * x + y * y > 1);
        dst[i] = 4 + x + 2 * y;
    }
}
