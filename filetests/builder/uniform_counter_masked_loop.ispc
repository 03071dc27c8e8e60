// A loop with a uniform counter is masked if any exit from it is under varying control.
// run: sums(i32[0*11] => [0 0 1 3 6 10 10 10 10 10 10], 11)
export void sums(uniform int out[], uniform int n) {
    foreach (i = 0 ... n) {
        int sum = 0;
        for (uniform int k = 0; k < 5; ++k) {
            if (k == i)
                break;
            sum += k;
        }
        out[i] = sum;
    }
}
