// Only the count is read after the loop, so only it is blended.
// flags: --disable-pass=widen
// after: uniform_params
// count: 2 ; select
// run: halvings(i32[1 2 9 100] => [0 1 3 6], 4)
export void halvings(uniform int a[], uniform int n) {
    foreach (i = 0 ... n) {
        int x = a[i], count = 0;
        while (x > 1) {
            x >>= 1;
            ++count;
        }
        a[i] = count;
    }
}
