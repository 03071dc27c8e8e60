// Narrow integers are not promoted, a shift has its left side's type, and a compound assignment converts first.
// run: run(i32[0*8] => [-56 -112 0 2 8 1 4 1], 100)
enum Sign { MINUS = -1 };

export void run(uniform int out[], uniform int hundred) {
    uniform int8 small = hundred;
    uniform float16 half = 0.5f16;
    out[0] = small + small;
    out[1] = small << 2;
    hundred *= 0.5f;
    out[2] = hundred;
    out[3] = 4 * half;
    out[4] = sizeof(1ll * 1.0f);
    out[5] = MINUS < 0;
    out[6] = sizeof(uniform size_t);
    out[7] = 0x80000000 > 0;
}
