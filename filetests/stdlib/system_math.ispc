// flags: --math-lib=system
// asm:
// check: expf
// run: grow(f32[0 1 -1] => [1 2.7182818 0.36787944]) within 1e-6
export void grow(uniform float a[]) {
    foreach (i = 0 ... 3)
        a[i] = exp(a[i]);
}
