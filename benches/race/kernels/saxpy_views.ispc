// race: group=loops out=f32 n=4096
// Arrays that are reached through small view structs.
struct View { float *data; int count; float scale; };

noinline void combine(const uniform View &a, const uniform View &b, uniform View &out) {
    foreach (i = 0 ... out.count)
        out.data[i] = a.data[i] * a.scale + b.data[i] * b.scale;
}

export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    uniform View a = {(uniform float *uniform)floats, n, 2}, b = {(uniform float *uniform)floats + n, n, 3}, out = {dst, n / 2, 1};
    for (uniform int k = 0; k < 4; ++k)
        combine(a, b, out);
}
