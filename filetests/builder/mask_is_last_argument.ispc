// The mask is an ordinary last parameter, which an unmasked function does not have.
// after: input
// check: (f32x8, i32, i128x8) -> f32x8
// check: (f64x8) -> f64x8
float masked(float x, uniform int n) { return x * n; }
unmasked double bare(double x) { return x + x; }
