// An exit under a uniform condition takes only the lanes that are on: those that left earlier keep their own fate.
// run: exits(i32[0*4] => [100 101 7 7], i32[0*4] => [4 1 4 1], 4)
static int returns_later(int i) {
    for (uniform int k = 0; k < 9; ++k) {
        if (k == 2)
            return 7;
        if (k == i)
            break;
    }
    return 100 + i;
}

static int breaks_after_continue(int i) {
    int rounds = 0;
    for (uniform int k = 0; k < 4; ++k) {
        ++rounds;
        if (i % 2 == 0)
            continue;
        break;
    }
    return rounds;
}

export void exits(uniform int returned[], uniform int rounds[], uniform int n) {
    foreach (i = 0 ... n) {
        returned[i] = returns_later(i);
        rounds[i] = breaks_after_continue(i);
    }
}
