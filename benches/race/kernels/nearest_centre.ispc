// race: group=loops out=i32 n=2048
// Assigns points of four coordinates to the nearest of twelve centres.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform int dst[], uniform int n) {
    foreach (i = 0 ... n) {
        float best = 1e9f;
        int chosen = 0;
        for (uniform int centre = 0; centre < 12; ++centre) {
            float distance = 0;
            for (uniform int axis = 0; axis < 4; ++axis)
                distance += abs(floats[100 + 4 * i + axis] - floats[4 * centre + axis]);
            if (distance < best) {
                best = distance;
                chosen = centre;
            }
        }
        dst[i] = chosen;
    }
}
