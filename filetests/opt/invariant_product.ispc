// A product that the loop does not change is made once before it, and not fused into each trip's sum.
// after: split
// not: fma
// run: drift(f32[2 3], f32[5 7], f32[1 2 3], f32[0 0] => [36 69], 2, 3)
export void drift(const uniform float a[], const uniform float b[], const uniform float steps[], uniform float out[],
                  uniform int n, uniform int count) {
    foreach (i = 0 ... n) {
        float x = a[i], y = b[i], sum = 0;
        for (uniform int k = 0; k < count; k++)
            sum += steps[k] + x * y;
        out[i] = sum;
    }
}
