// Operators on structs are functions. A unary `+` needs none.
// run: run(i32[0*4] => [2 5 8 11], 4)
struct Count {
    int n;
};

Count operator+(Count a, int b) { Count sum = {a.n + b}; return sum; }
Count &operator*=(Count &a, int b) { a.n *= b; return a; }
Count operator++(Count &a, int) { Count old = a; ++a.n; return old; }

export void run(uniform int out[], uniform int n) {
    foreach (i = 0 ... n) {
        Count count = {i};
        count *= 3;
        count++;
        out[i] = (+count + 1).n;
    }
}
