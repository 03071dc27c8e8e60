// A number ends before a range's dots and before the sign of a sum, and a token goes on over a spliced line.
// run: values(f64[0*9] => [0 1 2 15 2048 12 1234 5 3])
#define END 3
export void val\
ues(uniform double out[]) {
    foreach (i = 0...END) out[i] = i;
    out[3] = 0xe+1;
    out[4] = 2k;
    out[5] = 0x1.8p+3d;
    out[6] = 1.234d+3;
    out[7] = 0b101;
    _Pragma("unroll 2") for (uniform int i = 0; i < 3; i++) out[8] +\
= 1;
}
