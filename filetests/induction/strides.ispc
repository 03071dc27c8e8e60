// A column's address steps by an addition, and the counter needs no extension.
// flags: --no-internal-export-functions
// asm:
// regex: LOOP=\.L0
// check: $LOOP:
// not: imul
// not: movsxd
// check: jl $LOOP
// run: column(i32[0..12], 1, 3, i32[1 10 100 1000], 4) == 1133
// run: column(i32[0..12], 9, -3, i32[1 10 100 1000], 4) == 1129
export uniform int column(uniform int matrix[], uniform int first, uniform int stride, uniform int weights[], uniform int n) {
    uniform int sum = 0;
    for (uniform int row = 0; row < n; row++)
        sum += matrix[first + row * stride] + weights[row];
    return sum;
}
