// race: group=uniform out=f32 n=8192 tolerance=1e-3
// A recursive filter whose coefficients and state are in a struct.
struct Filter { float b0, b1, b2, a1, a2, z1, z2; float *out; };

noinline void process(uniform Filter *uniform f, const uniform float from[], uniform int n) {
    for (uniform int i = 0; i < n; ++i) {
        uniform float x = from[i];
        uniform float y = f->b0 * x + f->z1;
        f->z1 = f->b1 * x - f->a1 * y + f->z2;
        f->z2 = f->b2 * x - f->a2 * y;
        f->out[i] = y;
    }
}

export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    uniform Filter f = {0.2f, 0.4f, 0.2f, -0.4f, 0.2f, 0, 0, dst};
    process(&f, floats, n);
}
