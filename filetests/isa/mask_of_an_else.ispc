// `kandn` inverts its first source. Most machines cannot run this code, so the operands' order is pinned.
// asm: avx512skx-x16
// regex: K=k[0-7]
// check: vpcmpnled $(outer=$K),
// check: vpcmpequd $(inner=$K),
// check: kandnq $K, $inner, $outer
// run: arms(i32[7 3 0 -7] => [1 3 0 -7], i32[0*4] => [0 2 0 0], 4)
export void arms(uniform int a[], uniform int b[], uniform int n) {
    foreach (i = 0 ... n) {
        int x = a[i];
        if (x > 0) {
            if (x == 7)
                a[i] = 1;
            else
                b[i] = 2;
        }
    }
}
