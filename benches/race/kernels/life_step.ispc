// race: group=compute out=i32 n=126
// One generation of a cellular automaton on integers.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform int dst[], uniform int n) {
    uniform int w = n + 2;
    for (uniform int y = 1; y <= n; ++y)
        foreach (x = 1 ... n + 1) {
            int count = 0;
            for (uniform int dy = -1; dy <= 1; ++dy)
                for (uniform int dx = -1; dx <= 1; ++dx)
                    if (dx != 0 || dy != 0) count += bits[(y + dy) * w + x + dx] & 1;
            bool alive = bits[y * w + x] & 1;
            if (alive && (count == 2 || count == 3)) dst[y * w + x] = 1;
            else if (!alive && count == 3) dst[y * w + x] = 2;
            else dst[y * w + x] = 0;
        }
}
