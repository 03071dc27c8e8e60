// Sizes are ispc's: a uniform short vector is padded, and a varying value is aligned to its size.
// targets: avx2-i32x8
// run: sizes(i32[0*7] => [16 4 32 48 192 1 64])
struct Padded { int8 tag; float<3> v; int8 last; };
struct Mixed { int8 tag; varying double wide; varying bool flag; };
struct Empty {};
struct Aligned { int x; } __attribute__((aligned(64)));

export void sizes(uniform int out[]) {
    out[0] = sizeof(uniform float<2>);
    out[1] = sizeof(uniform uint8<4>);
    out[2] = sizeof(uniform double<2>);
    out[3] = sizeof(uniform Padded);
    out[4] = sizeof(uniform Mixed);
    out[5] = sizeof(uniform Empty);
    out[6] = sizeof(uniform Aligned);
}
