// What published code relies on: no type means `int`, `1f`, a name that is not in scope in its own
// initialiser, and a declaration that outlives its `unmasked` block.
// run: run(4) == 19
static uniform int square(const uniform x) { return x * x; } //~ warning: no type

export uniform int run(uniform int n) {
    uniform int square = square(n);
    unmasked {
        uniform int two = 2f; //~ warning: should have a point
    }
    return square + two + 010 / 8;
}
