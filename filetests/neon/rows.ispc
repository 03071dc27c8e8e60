// Four neighbouring uniform floats are one load, and each multiplies as a lane of it.
// asm: neon-i32x4
// count: 0 ldr s
// count: 0 ld1r
// check: .s[
// run: mix(f32[1 2 3 4], f32[0..16], f32[0*4] => [80 90 100 110])
export void mix(const uniform float weights[], const uniform float rows[], uniform float out[]) {
    foreach (i = 0 ... 4)
        out[i] = weights[3] * rows[12 + i] + weights[0] * rows[i] + weights[1] * rows[4 + i] + weights[2] * rows[8 + i];
}
