// A loop over a short local array cannot run longer than the array is, so it is unrolled and the array leaves memory.
// after: split
// check: function %scale(
// not: stack_addr
// check: return
// run: scale(f32[1 2 3 4], f32[0*4] => [6 12 18 0], 3)
// run: scale(f32[1 2 3 4], f32[0*4] => [10 20 30 40], 4)
// run: scale(f32[1 2 3 4], f32[0*4], 0)
export void scale(const uniform float src[], uniform float out[], uniform int channels) {
    uniform float color[4], sum = 0;
    for (uniform int c = 0; c < channels; c++)
        color[c] = src[c];
    for (uniform int c = 0; c < channels; c++)
        sum += color[c];
    for (uniform int c = 0; c < channels; c++)
        out[c] = color[c] * sum;
}
