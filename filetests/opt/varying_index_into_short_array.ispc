// A varying index into a short local array becomes a select for each element. Lanes that are off keep theirs.
// run: mark(i32[0 1 2 3 4 5 6 7] => [129 123 923 123 193 123 129 123], 8)
export void mark(uniform int a[], uniform int n) {
    foreach (i = 0 ... n) {
        int digits[3] = { 3, 2, 1 };
        int at = a[i] % 3;
        if (a[i] % 2 == 0)
            digits[at] = 9;
        a[i] = digits[0] + 10 * digits[1] + 100 * digits[2];
    }
}
