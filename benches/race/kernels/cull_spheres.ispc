// race: group=library out=i32 n=8192
// Lists the spheres that lie inside six planes.
struct Sphere { float x, y, z, radius; };

export void run(const uniform float floats[], const uniform uint32 bits[], uniform int dst[], uniform int n) {
    const uniform Sphere *uniform spheres = (const uniform Sphere *uniform)(floats + 64);
    uniform int count = 0;
    foreach (i = 0 ... n) {
        Sphere s = spheres[i];
        bool visible = true;
        for (uniform int plane = 0; plane < 6; ++plane)
            visible &= s.x * floats[4 * plane] + s.y * floats[4 * plane + 1] + s.z * floats[4 * plane + 2] > 0.3f * s.radius;
        if (visible)
            count += packed_store_active(dst + 1 + count, i);
    }
    dst[0] = count;
}
