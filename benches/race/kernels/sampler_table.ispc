// race: group=calls out=f32 n=4096 tolerance=1e-4
// Virtual calls that take and return small structs by value.
struct Vec3 { float x, y, z; };
struct Light;
struct Sample { Vec3 weight; float distance; };
typedef Sample (*Sampler)(const uniform Light *uniform self, Vec3 at, float u);
struct Light { Sampler sample; Vec3 position; float power; };

static Sample point(const uniform Light *uniform self, Vec3 at, float u) {
    Vec3 d = {self->position.x - at.x, self->position.y - at.y, self->position.z - at.z};
    float square = d.x * d.x + d.y * d.y + d.z * d.z + 1;
    Sample s = {{d.x * self->power, d.y * self->power, d.z * u}, square};
    return s;
}

static Sample ambient(const uniform Light *uniform self, Vec3 at, float u) {
    Sample s;
    s.weight.x = s.weight.y = s.weight.z = self->power * u;
    s.distance = at.y + 10;
    return s;
}

noinline Vec3 illuminate(const uniform Light lights[], uniform int count, Vec3 at, float u) {
    Vec3 sum = {0, 0, 0};
    for (uniform int k = 0; k < count; ++k) {
        Sample s = lights[k].sample(&lights[k], at, u);
        if (s.distance > 1.5f) { sum.x += s.weight.x; sum.y += s.weight.y; sum.z += s.weight.z; }
    }
    return sum;
}

export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    uniform Light lights[4] = {{point, {1, 2, 3}, 2}, {ambient, {0, 0, 0}, 0.5f}, {point, {0, 0, 0}, 1}, {point, {1, 0, 1}, 3}};
    foreach (i = 0 ... n) {
        Vec3 at = {floats[i], floats[n + i], floats[2 * n + i]};
        Vec3 colour = illuminate(lights, 4, at, floats[3 * n + i]);
        dst[i] = colour.x + colour.y + colour.z;
    }
}
