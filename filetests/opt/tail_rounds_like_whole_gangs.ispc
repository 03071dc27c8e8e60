// The product does not change in the loop, so it could leave the loop and stay unfused, but be fused in the tail.
// Fused, each result is 2^-24; unfused, it is 0. Either will do, if all elements agree.
// run: differences(f32[-1.00048828125*67], f32[1.000244140625*64], f32[0*67] => [_*67], 67) == 0
export uniform int differences(const uniform float from[], const uniform float gains[], uniform float to[], uniform int n) {
    float gain = gains[programIndex];
    foreach (i = 0 ... n)
        to[i] = gain * gain + from[i];
    uniform int count = 0;
    for (uniform int k = 1; k < n; ++k)
        count += to[k] != to[0] ? 1 : 0;
    return count;
}
