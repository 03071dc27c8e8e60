// race: group=uniform out=i32 n=128
// Dynamic programming over two strings, with one row kept in a local array.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform int dst[], uniform int n) {
    const uniform uint8 *uniform a = (const uniform uint8 *uniform)bits, *uniform b = (const uniform uint8 *uniform)(bits + 64);
    uniform int row[257];
    for (uniform int j = 0; j <= n; ++j)
        row[j] = j;
    for (uniform int i = 1; i <= n; ++i) {
        uniform int diagonal = row[0];
        row[0] = i;
        for (uniform int j = 1; j <= n; ++j) {
            uniform int above = row[j];
            row[j] = min(min(above + 1, row[j - 1] + 1), diagonal + ((a[i - 1] & 3) != (b[j - 1] & 3) ? 1 : 0));
            diagonal = above;
        }
        dst[i] = row[n];
    }
}
