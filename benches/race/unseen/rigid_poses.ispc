// race: group=uniform out=f32 n=2048 tolerance=1e-4
// Applies one rotation and a translation to each of many boxes, in scalar code on structs.
struct Vector { float x, y, z; };
struct Box { Vector centre, extent; };

static inline uniform float dot(const uniform Vector &a, const uniform Vector &b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    const uniform Vector *uniform pose = (const uniform Vector *uniform)floats;
    const uniform Box *uniform boxes = (const uniform Box *uniform)(floats + 12);
    uniform Box *uniform moved = (uniform Box *uniform)dst;
    for (uniform int i = 0; i < n; ++i) {
        uniform Box box = boxes[i];
        moved[i].centre.x = dot(pose[0], box.centre) + pose[3].x;
        moved[i].centre.y = dot(pose[1], box.centre) + pose[3].y;
        moved[i].centre.z = dot(pose[2], box.centre) + pose[3].z;
        moved[i].extent.x = dot(pose[0], box.extent);
        moved[i].extent.y = dot(pose[1], box.extent);
        moved[i].extent.z = dot(pose[2], box.extent);
    }
}
