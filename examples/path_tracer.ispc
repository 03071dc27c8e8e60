// Diffuse and mirror spheres under a sky, with a task for each row.

struct Sphere {
    float center[3], radius, color[3];
    bool mirror;
};

extern "C" void row_is_done(void * uniform progress);

typedef float<3> Vec;

static inline float dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static inline Vec unit(Vec v) { return v * (1 / sqrt(dot(v, v))); }

static inline Vec vec(float x, float y, float z) {
    Vec v = {x, y, z};
    return v;
}

static inline float draw(uint32 &seed) {
    seed = seed * 747796405u + 2891336453u;
    return (float)(int)(seed >> 8) * 0x1p-24f;
}

static inline Vec trace(const uniform Sphere spheres[], uniform int count, Vec direction, uint32 &seed) {
    Vec origin = vec(0, 1, 4), carried = vec(1, 1, 1);
    for (uniform int bounce = 0; bounce < 6; ++bounce) {
        float nearest = 1e9;
        int hit = -1;
        for (uniform int i = 0; i < count; ++i) {
            Vec offset = origin - vec(spheres[i].center[0], spheres[i].center[1], spheres[i].center[2]);
            float along = dot(offset, direction);
            float t = -along - sqrt(along * along - dot(offset, offset) + spheres[i].radius * spheres[i].radius);
            if (t > 0.001f && t < nearest) {
                nearest = t;
                hit = i;
            }
        }
        if (hit < 0)
            return carried * vec(0.75f - 0.25f * direction.y, 0.85f - 0.15f * direction.y, 1);
        Sphere sphere = spheres[hit];
        origin = origin + direction * nearest;
        Vec normal = unit(origin - vec(sphere.center[0], sphere.center[1], sphere.center[2]));
        carried = carried * vec(sphere.color[0], sphere.color[1], sphere.color[2]);
        if (sphere.mirror) {
            direction = direction - normal * (2 * dot(direction, normal));
        } else {
            float z = 2 * draw(seed) - 1, angle = 6.2831853f * draw(seed), ring = sqrt(1 - z * z);
            direction = unit(normal + vec(ring * cos(angle), ring * sin(angle), z));
        }
    }
    return vec(0, 0, 0);
}

static task void row(const uniform Sphere spheres[], uniform int count, uniform float pixels[], uniform int width,
                     uniform int samples, void * uniform progress) {
    uniform int y = taskIndex, height = taskCount;
    foreach (x = 0 ... width) {
        uint32 seed = (uint32)(y * width + x) * 2654435761u;
        Vec sum = vec(0, 0, 0);
        for (uniform int sample = 0; sample < samples; ++sample) {
            float right = x - width / 2 + draw(seed), up = height / 3 - y + draw(seed);
            sum = sum + trace(spheres, count, unit(vec(right, up, -height)), seed);
        }
        for (uniform int channel = 0; channel < 3; ++channel)
            pixels[3 * (y * width + x) + channel] = sum[channel] / samples;
    }
    row_is_done(progress);
}

export void render(const uniform Sphere spheres[], uniform int count, uniform float pixels[], uniform int width,
                   uniform int height, uniform int samples, void * uniform progress) {
    launch[height] row(spheres, count, pixels, width, samples, progress);
}
