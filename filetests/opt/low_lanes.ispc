// A `foreach` that is shorter than the gang works on narrower vectors, and its locals leave memory.
// asm:
// check: four:
// not: ymm
// not: maskmov
// not: rsp
// check: weighted:
// not: ymm
// check: three:
// not: maskmov
// check: guarded:
// run: four(f32[1 2 3 4], f32[0*4] => [3 6 11 18])
// run: weighted(f32[1 2 3 4 5 6 7 8], f32[0*4] => [11 14 17 20])
// run: three(i16[1 2 3], i16[0*3] => [2 4 6])
// run: guarded(i32[5 -2 7], i32[9*3] => [2 9 3])
// run: summed(f32[1 2], f32[0*2] => [2 4]) == 6
export void four(const uniform float src[], uniform float dst[]) {
    uniform float squares[4];
    foreach (i = 0 ... 4)
        squares[i] = src[i] * src[i];
    foreach (i = 0 ... 4)
        dst[i] = squares[i] + 2;
}

export void weighted(const uniform float rows[], uniform float dst[]) {
    foreach (i = 0 ... 4) {
        float sum = 0;
        for (uniform int k = 0; k < 2; ++k)
            sum += rows[k] * rows[4 * k + i];
        dst[i] = sum;
    }
}

export void three(const uniform int16 src[], uniform int16 dst[]) {
    foreach (i = 0 ... 3)
        dst[i] = src[i] << 1;
}

export void guarded(const uniform int src[], uniform int dst[]) {
    foreach (i = 0 ... 3) {
        if (src[i] > 0)
            dst[i] = src[i] / 2;
    }
}

export uniform float summed(const uniform float src[], uniform float dst[]) {
    float sum = 0;
    foreach (i = 0 ... 2) {
        float twice = 2 * src[i];
        dst[i] = twice;
        sum += twice;
    }
    return reduce_add(sum);
}
