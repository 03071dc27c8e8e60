// The first store sinks to the second, so the last load, which reads it, may not rise to the first load.
// run: records(i32[1 2 3 4 5 6 7 8] => [70 2 90 4 70 6 90 8], i32[1 0], i32[0*2] => [76 72], 2)
export void records(uniform int a[], const uniform int index[], uniform int out[], uniform int n) {
    foreach (i = 0 ... n) {
        int j = 4 * index[i];
        a[j] = 70;
        int first = a[j + 1];
        a[j + 2] = 90;
        out[i] = first + a[j];
    }
}
