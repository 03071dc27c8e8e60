// A local that is read and written as another type stays in a register, at no cost.
// after: pointer_casts
// not: stack_addr
// run: negate(f32[1 -2 3] => [-1 2 -3], 3)
export void negate(uniform float a[], uniform int n) {
    foreach (i = 0 ... n) {
        float f = a[i];
        *(varying int * uniform)&f ^= 0x80000000;
        a[i] = f;
    }
}
