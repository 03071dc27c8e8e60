// race: group=calls out=f32 n=1024 tolerance=1e-3
// Adds up lights of two kinds, through functions that are not inlined and that take a struct by reference.
struct Surface { float place[3], normal[3], light; };

static noinline void add_sun(Surface &surface, const uniform float light[]) {
    float facing = surface.normal[0] * light[0] + surface.normal[1] * light[1] + surface.normal[2] * light[2];
    if (facing > 0.5f)
        surface.light += (facing - 0.5f) * light[3];
}

static noinline void add_lamp(Surface &surface, const uniform float light[]) {
    float squared = 0;
    for (uniform int axis = 0; axis < 3; ++axis)
        squared += (surface.place[axis] - light[axis]) * (surface.place[axis] - light[axis]);
    if (squared < 0.5f)
        surface.light += light[3] * (0.5f - squared) / (0.1f + squared);
}

export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n) {
        Surface surface;
        for (uniform int axis = 0; axis < 3; ++axis) {
            surface.place[axis] = floats[(1 + axis) * n + i];
            surface.normal[axis] = floats[(4 + axis) * n + i];
        }
        surface.light = 1;
        for (uniform int k = 0; k < 12; ++k) {
            if (bits[k] & 1)
                add_sun(surface, floats + 4 * k);
            else
                add_lamp(surface, floats + 4 * k);
        }
        dst[i] = surface.light;
    }
}
