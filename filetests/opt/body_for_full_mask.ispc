// A function that stores under its caller's mask tests that once.
// after: version_mask
// check: all
// targets: avx2-i32x8 sse2-i32x8 avx512skx-x8
// run: steps(i32[0..8] => [2 7 4 9 6 11 8 13])
struct Pair { int a, b; };

noinline void step(Pair &pair) {
    pair.a += 1;
    pair.b += pair.a;
}

export void steps(uniform int a[]) {
    Pair pair = {0, a[programIndex] + 1};
    step(pair);
    if (programIndex & 1) {
        step(pair);
        pair.b += pair.a;
    }
    a[programIndex] = pair.b;
}
