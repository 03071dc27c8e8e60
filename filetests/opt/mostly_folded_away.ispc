// Unrolling makes thousands of instructions that folding removes, so the function is compacted. What is left keeps
// its long lists of operands and of results, its loop, and its constants.
// after: unroll
// not: srem
// run: sparse(i32[1..12] => [13 16 19 22 25 28 31 34 37 40 43], 11)
struct Pair { int a, b; };

noinline Pair mix(int a, int b, int c, int d, int e, int f) {
    Pair pair = {a + b + c, d * e + f};
    return pair;
}

export void sparse(uniform int out[], uniform int n) {
    uniform int sum = 0;
#pragma unroll
    for (uniform int k = 0; k < 300; ++k) {
        if (k % 100 == 0)
            sum += out[k / 100];
    }
    foreach (i = 0 ... n) {
        Pair pair = mix(i, sum, 1, i, 2, sum);
        out[i] = pair.a + pair.b;
    }
}
