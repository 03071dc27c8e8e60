// Each function that a varying pointer leads to gets a copy of its own of a struct.
struct Counter { int count; };

static int bump(uniform Counter counter) { return ++counter.count; }
static int drop(uniform Counter counter) { return --counter.count; }

// run: call(i32[0*4] => [11 9 11 9], 10)
export void call(uniform int out[], uniform int start) {
    uniform Counter counter = { start };
    foreach (i = 0 ... 4) {
        int (*step)(uniform Counter) = bump;
        if (i & 1)
            step = drop;
        out[i] = step(counter);
    }
}
