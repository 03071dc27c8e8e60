// Eight fields are two 4 x 4 transposes in each block.
// after: coalesce
// count: 16 ; shuffle
// run: sums(i32[0..136], i32[0*17] => [168 456 744 1032 1320 1608 1896 2184 2472 2760 3048 3336 3624 3912 4200 4488 4776], 17)
export void sums(const uniform int src[], uniform int dst[], uniform int n) {
    foreach (i = 0 ... n) {
        int sum = 0;
        #pragma unroll
        for (uniform int k = 0; k < 8; ++k)
            sum += (k + 1) * src[8 * i + k];
        dst[i] = sum;
    }
}
