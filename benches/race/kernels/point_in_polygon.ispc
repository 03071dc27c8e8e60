// race: group=loops out=i32 n=2048
// Counts the edges of a polygon that a ray from each point crosses.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform int dst[], uniform int n) {
    foreach (i = 0 ... n) {
        float x = floats[1000 + i], y = floats[1000 + n + i];
        bool inside = false;
        for (uniform int k = 0, last = 23; k < 24; last = k++) {
            uniform float ax = floats[2 * k], ay = floats[2 * k + 1];
            uniform float bx = floats[2 * last], by = floats[2 * last + 1];
            if ((ay > y) != (by > y) && x < (bx - ax) * (y - ay) / (by - ay) + ax)
                inside = !inside;
        }
        dst[i] = inside ? 1 : 0;
    }
}
