// Two rows of a matrix product are computed in one register, from one load of the left matrix.
// flags: --no-internal-export-functions
// asm:
// count: 2 vfmadd231ps ymm
// count: 3 vpermilps
// run: product(f32[0..8], f32[0..12], f32[0*8] => [28 32 36 40 76 92 108 124])
typedef float<4> Row;

export void product(const uniform float left[], const uniform float right[], uniform float result[]) {
    uniform Row rows[2];
    for (uniform int r = 0; r < 2; ++r) {
        uniform Row sum = 0;
        for (uniform int k = 0; k < 3; ++k) {
            uniform Row row = {right[4 * k], right[4 * k + 1], right[4 * k + 2], right[4 * k + 3]};
            sum = k == 0 ? left[4 * r] * row : sum + left[4 * r + k + (k >> 1)] * row;
        }
        rows[r] = sum;
    }
    for (uniform int r = 0; r < 2; ++r)
        for (uniform int c = 0; c < 4; ++c)
            result[4 * r + c] = rows[r][c];
}
