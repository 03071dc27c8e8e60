// race: group=uniform out=f32 n=4096 tolerance=1e-3
// Multiplies pairs of uniform quaternions that are held as structs.
struct Quaternion { float x, y, z, w; };

static inline uniform Quaternion product(const uniform Quaternion &a, const uniform Quaternion &b) {
    uniform Quaternion q = {a.w * b.x + a.x * b.w + a.y * b.z - a.z * b.y, a.w * b.y - a.x * b.z + a.y * b.w + a.z * b.x,
                            a.w * b.z + a.x * b.y - a.y * b.x + a.z * b.w, a.w * b.w - a.x * b.x - a.y * b.y - a.z * b.z};
    return q;
}

export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    const uniform Quaternion *uniform from = (const uniform Quaternion *uniform)floats;
    uniform Quaternion *uniform to = (uniform Quaternion *uniform)dst;
    for (uniform int i = 0; i < n; ++i)
        to[i] = product(from[i], from[i + n]);
}
