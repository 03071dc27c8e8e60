// Source that brings its own `assert` only where there is none keeps the compiler's.
// run: run(i32[0*2] => [1 0])
#ifndef assert
#error `assert` is not a macro
#endif

template <typename T, typename U> uniform bool same_size(T a, U b) { return sizeof(T) == sizeof(U); }

export void run(uniform int out[]) {
    assert(same_size<int, float>(1, 1));
    assert(++out[0] == 1);
#ifdef ISPC_ASSERTS_DISABLED
    out[1] = 1;
#endif
}
