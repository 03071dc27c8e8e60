// Each distinct target of a varying pointer is called once, with its own lanes.
// run: run(i32[0*5] => [0 -1 4 -3 8], 5)
struct Box {
    int value;
};

static Box twice(int x) { Box box = {2 * x}; return box; }
static Box negated(int x) { Box box = {-x}; return box; }
typedef Box (*Step)(int);
static const uniform Step steps[] = {twice, &negated};

export void run(uniform int out[], uniform int n) {
    foreach (i = 0 ... n)
        out[i] = steps[i % 2](i).value;
}
