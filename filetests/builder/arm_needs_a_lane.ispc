// A varying arm is entered only if some lane takes it, so a uniform store or a null load in it does not happen.
// after: input
// check: any
// check: brif
// run: guarded(i32[1 2 3], i32[0 0] => [0 7], 3)
export void guarded(const uniform int values[], uniform int flags[], uniform int n) {
    const uniform int *uniform nowhere = NULL;
    foreach (i = 0 ... n) {
        if (values[i] > 3)
            flags[0] = *nowhere;
        else
            flags[1] = 7;
    }
}
