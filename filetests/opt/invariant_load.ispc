// A load that the loop cannot change leaves it, but not past the test that guards it.
// after: order
// check: brif
// check: load.f32 
// check: splat
// check: load.f32x8
// run: scale(f32[1 2 3] => [2 4 6], f32[2], 3)
// run: scale(f32[1], f32[], 0)
export void scale(uniform float a[], const uniform float factor[], uniform int n) {
    foreach (i = 0 ... n)
        a[i] *= factor[0];
}
