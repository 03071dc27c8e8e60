// Cranelift's frames have a fixed size, so this memory is on the heap until the function returns.
// asm: neon-i32x4
// check: bl malloc
// check: bl free
// run: triangles(i32[0*4] => [0 1 3 6], 4) == 0
export uniform int triangles(uniform int out[], uniform int n) {
    uniform int *uniform rows[4];
    uniform int misaligned = 0;
    for (uniform int i = 0; i < n; i++) {
        rows[i] = (uniform int *uniform)alloca(4 * (i + 1));
        misaligned |= (uniform int64)rows[i] & 63;
        for (uniform int j = 0; j <= i; j++)
            rows[i][j] = j;
    }
    for (uniform int i = 0; i < n; i++)
        for (uniform int j = 0; j <= i; j++)
            out[i] += rows[i][j];
    return misaligned;
}
