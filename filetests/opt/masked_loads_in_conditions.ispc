// The right side loads under the left side's mask, with no branch before it. It reads nothing where that is off.
// after: if_convert_again
// check: masked_load
// run: nearer(f32[1 -1 3 -1 5 6 -1 8], f32[4*8], i32[0*8] => [1 0 1 0 0 0 0 0])
// run: nearer(f32[-1*8], f32[], i32[9*8] => [0*8])
// targets: avx2-i32x8 sse2-i32x8 avx512skx-x8
export void nearer(const uniform float t[], const uniform float far[], uniform int out[]) {
    float own = t[programIndex];
    out[programIndex] = own > 0 && own < *(const varying float *uniform)far;
}
