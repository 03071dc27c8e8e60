// A disabled assertion is not evaluated, and may name what exists only for assertions.
// flags: --opt=disable-assertions
// run: run(i32[0*2] => [0 1])
export void run(uniform int out[]) {
#ifdef ISPC_ASSERTS_DISABLED
    out[1] = 1;
#else
    uniform int expected = 1;
#endif
    assert(++out[0] == expected);
}
