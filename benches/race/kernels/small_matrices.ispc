// race: group=uniform out=f32 n=1024 tolerance=1e-4
// Multiplies 4 by 4 matrices of plain floats, in three nested loops.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    for (uniform int m = 0; m < n; ++m) {
        const uniform float *uniform a = floats + 16 * m, *uniform b = floats + 16 * (m + n);
        for (uniform int r = 0; r < 4; ++r)
            for (uniform int c = 0; c < 4; ++c) {
                uniform float sum = 0;
                for (uniform int k = 0; k < 4; ++k)
                    sum += a[4 * r + k] * b[4 * k + c];
                dst[16 * m + 4 * r + c] = sum;
            }
    }
}
