// A function that only its own file calls takes and gives small aggregates in registers.
// after: pointer_casts
// check: function %nearer
// not: stack_addr
// check: return
// run: run(f32[0*5] => [107 108 209 205 203], 5)
struct Hit { float t; bool is_near; uniform int8 tag; float<2> uv; };

static noinline Hit nearer(Hit a, Hit b) {
    b.is_near = a.t < b.t;
    if (b.is_near) {
        a.uv.y += b.tag;
        return a;
    }
    return b;
}

export void run(uniform float out[], uniform int n) {
    foreach (i = 0 ... n) {
        Hit a = {i, true, 7, {100, 0}}, b = {2, true, 7, {200, 7}};
        if (i > 2)
            b.uv.y = 9 - 2 * i;
        Hit hit = nearer(a, b);
        out[i] = hit.t + hit.uv.x + hit.uv.y + (b.is_near ? 0 : 1000);
    }
}
