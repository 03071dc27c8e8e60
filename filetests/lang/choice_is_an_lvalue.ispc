// `?:` between two variables of one type can be assigned to.
// run: run(i32[0*4] => [90 9 90 9], 4)
export void run(uniform int out[], uniform int n) {
    foreach (i = 0 ... n) {
        int even = 0, odd = 0;
        (i % 2 == 0 ? even : odd) = 9;
        out[i] = 10 * even + odd;
    }
}
