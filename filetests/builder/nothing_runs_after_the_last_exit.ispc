// Once every lane has left by `break`, `continue` or `return`, the statements after it are skipped.
// run: exits(i32[1 2 3], i32[0 0 0 0], 3)
static void returns(int value, uniform int flags[]) {
    if (value < 9) {
        if (value > 0)
            return;
        flags[2] = 1;
    }
    flags[3] = 1;
}

export void exits(const uniform int values[], uniform int flags[], uniform int n) {
    foreach (i = 0 ... n) {
        for (uniform int k = 0; k < 2; ++k) {
            if (values[i] > 0)
                break;
            flags[0] = 1;
        }
        returns(values[i], flags);
        if (values[i] > 0)
            continue;
        flags[1] = 1;
    }
}
