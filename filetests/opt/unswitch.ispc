// Each outcome of the test gets a loop of its own.
// after: unswitch
// check: brif v2
// check: sqrt
// run: shape(f32[1 4 9 16 25 36 49 64 81] => [1..10], 9, true)
// run: shape(f32[0..9] => [0 -1 -2 -3 -4 -5 -6 -7 -8], 9, false)
export void shape(uniform float a[], uniform int n, uniform bool takes_root) {
    foreach (i = 0 ... n) {
        if (takes_root)
            a[i] = sqrt(a[i]);
        else
            a[i] = 0 - a[i];
    }
}
