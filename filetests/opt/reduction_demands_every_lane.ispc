// A vector that a scalar is made from keeps its blend.
// run: sum_of_odd(i32[0..20], 20) == 100
export uniform int sum_of_odd(const uniform int a[], uniform int n) {
    int sum = 0;
    foreach (i = 0 ... n)
        if (a[i] % 2 == 1)
            sum += a[i];
    return reduce_add(sum);
}
