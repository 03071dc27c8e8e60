// race: group=uniform out=f32 n=4096
// Moves bodies one at a time, with plain structs of three floats.
struct Vec3 { float x, y, z; };
struct Body { Vec3 position; float mass; Vec3 velocity; float drag; };

static inline uniform Vec3 operator+(uniform Vec3 a, uniform Vec3 b) { uniform Vec3 r = {a.x + b.x, a.y + b.y, a.z + b.z}; return r; }
static inline uniform Vec3 operator*(uniform Vec3 a, uniform float s) { uniform Vec3 r = {a.x * s, a.y * s, a.z * s}; return r; }

export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    const uniform Body *uniform from = (const uniform Body *uniform)floats;
    uniform Body *uniform to = (uniform Body *uniform)dst;
    uniform Vec3 gravity = {0, -0.1f, 0.01f};
    for (uniform int i = 0; i < n; ++i) {
        uniform Body body = from[i];
        body.velocity = body.velocity * body.drag + gravity;
        body.position = body.position + body.velocity * 0.016f;
        to[i] = body;
    }
}
