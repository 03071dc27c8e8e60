// Lanes that continued come back on at the loop's step, and lanes that returned do not.
static noinline void count_odd(int limit, int &count) {
    for (int k = 0; k < 6; k++) {
        if (k == limit)
            return;
        if ((k + limit) % 2 == 0)
            continue;
        count++;
    }
}

// run: counts(i32[0 1 2 3 4 9] => [0 1 1 2 2 3], 6)
export void counts(uniform int a[], uniform int n) {
    foreach (i = 0 ... n) {
        int count = 0;
        count_odd(a[i], count);
        a[i] = count;
    }
}
