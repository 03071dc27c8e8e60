// race: group=calls out=f32 n=1024 tolerance=1e-3
// A generator's state and a walker are passed by reference to functions that are not inlined.
struct Generator { uint32 a, b; };
struct Walker { float x, y; int bounces; };

noinline float draw(Generator &g) {
    g.a = g.a * 1664525 + 1013904223;
    g.b ^= g.a >> 7;
    return (int)((g.a + g.b) >> 8) * (1.0f / 16777216);
}

noinline void advance(Walker &w, Generator &g) {
    w.x += draw(g) - 0.5f;
    if (abs(w.x) > 0.6f) {
        w.x *= -0.5f;
        w.y += draw(g);
        ++w.bounces;
    }
}

export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n) {
        Generator g = {bits[i], bits[n + i]};
        Walker w = {0, 0, 0};
        for (uniform int step = 0; step < 16; ++step)
            advance(w, g);
        dst[i] = w.x + w.y + w.bounces;
    }
}
