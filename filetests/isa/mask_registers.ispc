// AVX-512 folds masks and constants into arithmetic, and joins bitwise operations.
// asm: avx512skx-x16
// regex: ANY=.*
// check: vpternlogd
// check: vpcmp$ANY k
// check: vpmulld zmm$ANY{k
// sameln: {1to16}
// not: vpblendm
// run: mix(i32[1 2 3 4], i32[7 7 7 7], i32[0 1 8 9], i32[0*4] => [1 3 13541 16003], 4)
export void mix(uniform int a[], uniform int b[], uniform int c[], uniform int dst[], uniform int n) {
    foreach (i = 0 ... n) {
        int x = (a[i] & b[i]) ^ c[i];
        if (x > a[i] + 1)
            x *= 1231;
        dst[i] = x;
    }
}
