// Arithmetic that is written in `int`, so that it cannot overflow, becomes the instructions for narrow lanes.
// asm: avx2-i32x16
// check: vpavgb
// check: vpaddusb
// check: vpsubusb
// check: vpaddsw
// check: vpmulhw
// check: vpmulhrsw
// check: vpmulhuw
// check: vpackssdw
// not: vpminsd
// not: vpmulld

// run: average(u8[0 255 255 7*17], u8[1 255 0 8*17], u8[0*20] => [1 255 128 8*17], 20)
export void average(const uniform uint8 a[], const uniform uint8 b[], uniform uint8 out[], uniform int n) {
    foreach (i = 0 ... n)
        out[i] = ((int)a[i] + b[i] + 1) >> 1;
}

// run: brighten(u8[0 200 255 7*17], u8[1 56 255 8*17], u8[0*20] => [1 255 255 15*17], 20)
export void brighten(const uniform uint8 a[], const uniform uint8 b[], uniform uint8 out[], uniform int n) {
    foreach (i = 0 ... n)
        out[i] = min((int)a[i] + b[i], 255);
}

// run: darken(u8[0 200 255 9*17], u8[1 56 255 8*17], u8[0*20] => [0 144 0 1*17], 20)
export void darken(const uniform uint8 a[], const uniform uint8 b[], uniform uint8 out[], uniform int n) {
    foreach (i = 0 ... n)
        out[i] = clamp((int)a[i] - (int)b[i], 0, 255);
}

// run: mix(i16[30000 -30000 5*18], i16[3000 -3000 -7*18], i16[0*20] => [32767 -32768 -2*18], 20)
export void mix(const uniform int16 a[], const uniform int16 b[], uniform int16 out[], uniform int n) {
    foreach (i = 0 ... n)
        out[i] = max(min((int)a[i] + b[i], 32767), -32768);
}

// run: scale(i16[-32768 -1 1000*18], i16[-32768 1 1000*18], i16[0*20] => [16384 -1 15*18], 20)
export void scale(const uniform int16 a[], const uniform int16 b[], uniform int16 out[], uniform int n) {
    foreach (i = 0 ... n)
        out[i] = ((int)a[i] * b[i]) >> 16;
}

// run: scale_rounded(i16[-32768 -1 1000*18], i16[-32768 1 1000*18], i16[0*20] => [-32768 0 31*18], 20)
export void scale_rounded(const uniform int16 a[], const uniform int16 b[], uniform int16 out[], uniform int n) {
    foreach (i = 0 ... n)
        out[i] = ((int)a[i] * b[i] + 0x4000) >> 15;
}

// run: blend(u8[255 0 100*18], u8[255 255 51*18], u8[255 255 200*18] => [255 0 180*18], 20)
export void blend(const uniform uint8 top[], const uniform uint8 alpha[], uniform uint8 out[], uniform int n) {
    foreach (i = 0 ... n) {
        int weight = alpha[i];
        out[i] = (top[i] * weight + out[i] * (255 - weight) + 127) / 255;
    }
}

// run: filter(i16[32767 32767 -32768 -32768 10*17], i16[0*20] => [32767 32767 -32768 -32768 20*16], 20)
export void filter(const uniform int16 a[], uniform int16 out[], uniform int n) {
    foreach (i = 0 ... n)
        out[i] = clamp((600 * (int)a[i] - 88 * (int)a[i + 1]) >> 8, -32768, 32767);
}
