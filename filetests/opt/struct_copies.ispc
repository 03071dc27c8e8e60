// A uniform struct is copied in wide moves. A local one still ends up in registers, with its members apart.
// asm:
// check: whole:
// not: mov e
// check: ymm
// check: members:
// not: rsp
// not: vpextr
// check: ret
// targets: sse2-i32x4 sse4-i32x8 avx1-i32x8 avx2-i32x8 avx2-i32x16 avx512skx-x16
// run: whole(i32[0..32] => [16..32 16..32], 1)
// run: members(f32[1 2 3 4 5 6 7 8 0 1 1 1 9 9 9 9], f32[0*8] => [1 4 5 6 5 6 7 8], 3)
// run: overlapping(i32[0..6] => [0 0..5])
// run: from_constant(f32[0*8] => [8 4 3 4 5 6 7 8], 3)
// run: with_vectors(f32[1 2 3 0 4 5 6 0], f32[0*8] => [5 7 9 _ 4 5 6 _])
struct Record { int id; int16 tags[6]; uint8 name[16]; int payload[8]; };

export void whole(uniform Record records[], uniform int from) {
    uniform Record copy = records[from];
    records[0] = copy;
}

struct Body { float mass, x, y, z; float rest[4]; };

export void members(const uniform Body bodies[], uniform Body *uniform out, uniform int steps) {
    uniform Body first = bodies[0], velocity = bodies[1];
    uniform Body moving = first;
    for (uniform int i = 1; i < steps; ++i) {
        moving.x += velocity.x;
        moving.y += velocity.y;
        moving.z += velocity.z;
    }
    *out = moving;
}

struct Five { int e[5]; };

export void overlapping(uniform int data[]) { *(uniform Five *uniform)(data + 1) = *(uniform Five *uniform)data; }

static const uniform Body start = {1, 1, 3, 4, {5, 6, 7, 8}};

export void from_constant(uniform Body *uniform out, uniform int steps) {
    uniform Body body = start;
    for (uniform int i = 0; i < steps; ++i) {
        body.mass *= 2;
        body.x += 1;
    }
    *out = body;
}

struct Box { float<3> low, high; };

export void with_vectors(const uniform Box &box, uniform Box &out) {
    uniform Box moved = box;
    moved.low += moved.high;
    out = moved;
}
