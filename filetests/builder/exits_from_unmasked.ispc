// An exit inside `unmasked` is taken only by the lanes that were on before it. The others skip the rest of the block.

// The lanes with a limit of 0 never enter the loop, and `continue` must not bring them in.
static noinline int count_rounds(int limit) {
    int rounds = 0;
    uniform int step = 0;
    for (int k = 0; k < limit; k++) {
        if (++step > 20)
            return -1;
        rounds++;
        unmasked {
            if (step == 1)
                continue;
        }
    }
    return rounds;
}

// run: continues(i32[0 1 2 3 0 4] => [0 1 2 3 0 4], 6)
export void continues(uniform int a[], uniform int n) {
    foreach (i = 0 ... n)
        a[i] = count_rounds(a[i]);
}

static noinline int first_result(int x) {
    if (x == 1)
        return 10;
    if (x < 4) {
        unmasked {
            if (x != 3)
                return 20;
        }
    }
    // The lanes that were off above have not returned.
    for (int k = 0; k < x; k++) {
        if (k == 4)
            return 40;
    }
    return 30 + x;
}

// run: returns(i32[1 2 3 4 5] => [10 20 33 34 40], 5)
export void returns(uniform int a[], uniform int n) {
    foreach (i = 0 ... n)
        a[i] = first_result(a[i]);
}

struct Pair {
    int first, second;
};

static noinline Pair first_pair(int x) {
    Pair pair = {x, 1};
    if (x == 1)
        return pair;
    unmasked {
        pair.second = 2;
        return pair;
    }
}

// run: returns_struct(i32[1 2 1 3] => [11 22 11 32], 4)
export void returns_struct(uniform int a[], uniform int n) {
    foreach (i = 0 ... n) {
        Pair pair = first_pair(a[i]);
        a[i] = 10 * pair.first + pair.second;
    }
}

// A lane that returned before the block is on in all of it, also after a loop from which others return.
static noinline void mark_all(int x, int &marked) {
    if (x == 1)
        return;
    unmasked {
        for (int k = 0; k < (x & 3); k++) {
            if (k == 2)
                return;
        }
        marked = 1;
    }
}

// run: stays_on(i32[1 2 3 2] => [1 1 0 1], 4)
export void stays_on(uniform int a[], uniform int n) {
    foreach (i = 0 ... n) {
        int marked = 0;
        mark_all(a[i], marked);
        a[i] = marked;
    }
}

static noinline int count_until_break(int limit) {
    int rounds = 0;
    for (int k = 0; k < limit; k++) {
        unmasked {
            if (k == 2)
                break;
        }
        rounds++;
    }
    return rounds;
}

// run: breaks(i32[0 1 2 5] => [0 1 2 2], 4)
export void breaks(uniform int a[], uniform int n) {
    foreach (i = 0 ... n)
        a[i] = count_until_break(a[i]);
}
