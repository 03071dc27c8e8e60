// A load that the loop does not change still cannot leave it, if a test in the loop guards it.
// run: sum(i32[1 2 3], i32[5], 1, 3) == 6
// run: sum(i32[1 -2 3], i32[5], 0, 3) == 9
export uniform int sum(const uniform int a[], const uniform int table[], uniform int at, uniform int n) {
    uniform int total = 0;
    for (uniform int i = 0; i < n; i++)
        total += a[i] < 0 ? table[at] : a[i];
    return total;
}
