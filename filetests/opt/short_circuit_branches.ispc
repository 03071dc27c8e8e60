// `a && b` is two branches, and no condition is kept in a register.
// asm:
// not: set
// run: skip(i32[9 8 1 7], 4, 5) == 2
// run: skip(i32[9 8], 2, 5) == 2
export uniform int skip(const uniform int a[], uniform int n, uniform int least) {
    uniform int i = 0;
    while (i < n && a[i] > least)
        ++i;
    return i;
}
