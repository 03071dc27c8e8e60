// The front end builds the body once. Then it gets a copy with no mask, and a cold one for the tail.
// after: inline
// count: 1 fmul
// after: peel_tails
// count: 2 fmul
// not: whole_gang
// check: cold
// run: triple(f32[0..11] => [0 3 6 9 12 15 18 21 24 27 30], 11)
export void triple(uniform float a[], uniform int n) {
    foreach (i = 0 ... n)
        a[i] *= 3;
}
