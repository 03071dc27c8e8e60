// race: group=memory out=f32 n=4096 tolerance=1e-3
// Gives the force in springs that join points by index.
struct Point { float x, y, z; };

export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    const uniform Point *uniform points = (const uniform Point *uniform)floats;
    foreach (i = 0 ... n) {
        Point a = points[bits[2 * i] & 1023], b = points[1024 + (bits[2 * i + 1] & 1023)];
        float dx = b.x - a.x, dy = b.y - a.y, dz = b.z - a.z;
        float stretch = 1 - 0.1f / sqrt(dx * dx + dy * dy + dz * dz + 0.01f);
        dst[3 * i] = 2 + dx * stretch;
        dst[3 * i + 1] = 2 + dy * stretch;
        dst[3 * i + 2] = 2 + dz * stretch;
    }
}
