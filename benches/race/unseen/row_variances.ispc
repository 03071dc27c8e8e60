// race: group=compute out=f32 n=32 tolerance=1e-4
// Gives the variance of rows, summed in double precision.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    for (uniform int row = 0; row < n; ++row) {
        double sum = 0, squares = 0;
        foreach (k = 0 ... 509) {
            double x = floats[512 * row + k];
            sum += x;
            squares += x * x;
        }
        uniform double mean = reduce_add(sum) / 509;
        dst[row] = reduce_add(squares) / 509 - mean * mean;
    }
}
