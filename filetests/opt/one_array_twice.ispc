// One array may be passed as two parameters. A load then sees the store before it.
// run: twice(f32[0..6] => [1 4 7 10 13 16], 6)
static noinline void triple_and_step(uniform float to[], const uniform float from[], uniform int n) {
    foreach (i = 0 ... n) {
        to[i] = from[i] * 3;
        to[i] = from[i] + 1;
    }
}
export void twice(uniform float a[], uniform int n) { triple_and_step(a, a, n); }

// A load that would leave the loop stays in the copy for equal pointers.
// run: sums(i32[1 2 3 4] => [2 4 5 6], 4)
static noinline void add_first(uniform int to[], const uniform int from[], uniform int n) {
    for (uniform int k = 0; k < n; ++k)
        to[k] += from[0];
}
export void sums(uniform int a[], uniform int n) { add_first(a, a, n); }

// The second gather cannot join the first, since the scatter between them writes its element.
// run: pairs(f32[0..140] => [0 0 2 2 4 4 _*132 138 138], 70)
static noinline void swap(uniform float to[], const uniform float from[], uniform int n) {
    foreach (i = 0 ... n) {
        to[2 * i + 1] = from[2 * i];
        to[2 * i] = from[2 * i + 1];
    }
}
export void pairs(uniform float a[], uniform int n) { swap(a, a, n); }

// run: references() == 6
static noinline uniform int add_twice(uniform int &total, const uniform int &step) {
    total += step;
    total += step;
    return step + 2;
}
export uniform int references() {
    uniform int x = 1;
    return add_twice(x, x);
}
