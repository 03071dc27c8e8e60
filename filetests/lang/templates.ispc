// Deduction of types, variabilities and lengths; specialisation; an instance chosen by a pointer's type.
// run: run(i32[0*6] => [5 6 -1 4 12 1])
template <typename T> T add(T a, T b) { return a + b; }
template <> uniform int8 add<uniform int8>(uniform int8 a, uniform int8 b) { return a - b; }
template <typename T, int N> uniform T total(uniform T<N> v);
template <typename T> uniform int opposite(varying T x) { return sizeof(T); }
template <int N> uniform int times(uniform int x) { return N * x; }

export void run(uniform int out[]) {
    uniform int<3> v = {1, 2, 3};
    uniform int (*uniform pointer)(uniform int, uniform int) = add;
    out[0] = add(2, 3);
    out[1] = total(v);
    out[2] = add<uniform int8>(2, 3);
    out[3] = opposite(programIndex);
    out[4] = times<4>(3);
    out[5] = pointer(3, -2);
}

template <typename T, int N> uniform T total(uniform T<N> v) {
    uniform T sum = 0;
    for (uniform int k = 0; k < N; ++k)
        sum += v[k];
    return sum;
}
