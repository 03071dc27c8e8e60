// Tasks get their arguments and their indices, and a function waits for its tasks before it returns.
// run: run(i32[0*6] => [100 101 110 111 120 121])
struct Base {
    int value;
};

static task void mark(uniform int out[], uniform Base base) {
    base.value += 10 * taskIndex1;
    out[taskIndex] = base.value + taskIndex0;
}

export void run(uniform int out[]) {
    uniform Base base = {100};
    launch[3][2] mark(out, base);
}
