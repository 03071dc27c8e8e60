// Each lane recurses to its own depth, and the recursion ends when no lane is left.
// run: run(i32[0*11] => [0 1 1 2 3 5 8 13 21 34 55], 11)
static int fibonacci(int n) {
    if (n < 2)
        return n;
    return fibonacci(n - 1) + fibonacci(n - 2);
}

export void run(uniform int out[], uniform int n) {
    foreach (i = 0 ... n)
        out[i] = fibonacci(i);
}
