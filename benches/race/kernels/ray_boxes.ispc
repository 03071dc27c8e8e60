// race: group=calls out=f32 n=1024 tolerance=1e-4
// Walks a tree with a uniform stack, and tests a packet of rays against its boxes.
struct Vec3 { float x, y, z; };
struct Ray { Vec3 origin, inverse; float far; int hit; };
struct Box { Vec3 low, high; };

static bool enters(const Ray &ray, const uniform Box &box) {
    float x0 = (box.low.x - ray.origin.x) * ray.inverse.x, x1 = (box.high.x + 0.5f - ray.origin.x) * ray.inverse.x;
    float y0 = (box.low.y - ray.origin.y) * ray.inverse.y, y1 = (box.high.y + 0.5f - ray.origin.y) * ray.inverse.y;
    float z0 = (box.low.z - ray.origin.z) * ray.inverse.z, z1 = (box.high.z + 0.5f - ray.origin.z) * ray.inverse.z;
    float near = max(max(min(x0, x1), min(y0, y1)), min(z0, z1)), far = min(min(max(x0, x1), max(y0, y1)), max(z0, z1));
    return near <= far && near < ray.far;
}

noinline void leaf(Ray &ray, const uniform Box &box, uniform int id) {
    float t = abs(box.low.x - ray.origin.x) + abs(box.low.y - ray.origin.y) + 1;
    if (t < ray.far) { ray.far = t; ray.hit = id; }
}

void traverse(Ray &ray, const uniform Box boxes[]) {
    uniform int stack[32], top = 0, node = 1;
    while (true) {
        if (any(enters(ray, boxes[node]))) {
            if (node < 32) { stack[top++] = 2 * node + 1; node = 2 * node; continue; }
            leaf(ray, boxes[node], node);
        }
        if (top == 0) break;
        node = stack[--top];
    }
}

export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n) {
        Ray ray = {{floats[i], floats[n + i], -1}, {1 / (floats[2 * n + i] + 0.1f), 1 / (floats[3 * n + i] + 0.1f), 1}, 100, -1};
        traverse(ray, (const uniform Box *uniform)(floats + 8192));
        dst[i] = ray.far + ray.hit;
    }
}
