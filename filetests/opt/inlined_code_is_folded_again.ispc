// A callee has been folded before it is inlined. Its arguments change what is known several operations further on.
// asm:
// not: pmin
// run: low_nibbles(i32[15 16 255 -1] => [49 4 49 49], 4)
static inline int scaled(int x) { return min((x + 1) * 3 + 1, 100); }

export void low_nibbles(uniform int a[], uniform int n) {
    foreach (i = 0 ... n)
        a[i] = scaled(a[i] & 15);
}
