// The second arm does not wait for the first one's blend, and one blend is left in each copy of the loop.
// after: peel_tails
// count: 2 ; select
// run: damp(f32[0..10] => [0 3 6 9 12 2.5 3 3.5 4 4.5], 10)
export void damp(uniform float a[], uniform int n) {
    foreach (i = 0 ... n) {
        float x = a[i];
        if (x > 4)
            x *= 0.5f;
        else
            x *= 3;
        a[i] = x;
    }
}
