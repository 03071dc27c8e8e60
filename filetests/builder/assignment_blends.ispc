// An assignment changes only the lanes that are on, and an initialiser sets them all.
// targets: avx2-i32x8 sse2-i32x4
// run: lanes(i32[0 0] => [5 9])
export void lanes(uniform int out[]) {
    int assigned = 5;
    if (programIndex == 0) {
        assigned = 9;
        int initialised = 9;
        out[0] = extract(assigned, 1);
        out[1] = extract(initialised, 1);
    }
}
