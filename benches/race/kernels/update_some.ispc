// race: group=memory out=f32 n=4096
// Updates some members of some records in place.
struct Particle { float x, y, z, life; };

export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    uniform Particle *uniform p = (uniform Particle *uniform)dst;
    foreach (i = 0 ... 4 * n) dst[i] = floats[i];
    foreach (i = 0 ... n) {
        if (p[i].life > 0.3f) { p[i].x += 0.1f; p[i].y -= p[i].z; p[i].life -= 0.1f; }
    }
}
