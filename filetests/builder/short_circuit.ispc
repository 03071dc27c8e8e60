// The right side of `&&` and `||`, and the arms of `?:`, run only in the lanes that need them.
// run: run(i32[5 0 2], i32[0*5] => [13 100 16 100 100], 5)
export void run(const uniform int three[], uniform int out[], uniform int n) {
    foreach (i = 0 ... n) {
        bool usable = i < 3 && three[i] != 0;
        bool unusable = i >= 3 || three[i] == 0;
        out[i] = (usable ? 11 + 10 / three[i] : 0) + (unusable ? 100 : 0);
    }
}
