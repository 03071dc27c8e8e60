// A varying `new` gives each lane memory of its own.
// run: run(i32[0*5] => [7 8 9 10 11], 5)
struct Pair {
    int a, b;
};

export void run(uniform int out[], uniform int n) {
    uniform int *uniform shared = uniform new int(7);
    foreach (i = 0 ... n) {
        Pair *own = new Pair(i, *shared);
        int *list = new int[i + 1];
        list[i] = own->a + own->b;
        out[i] = list[i];
        delete own;
        delete[] list;
    }
    delete shared;
}
