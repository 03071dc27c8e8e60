// The varying part of an index may be far too large alone, when the uniform part takes it back.
// run: field(i32[0..12], i32[2000000003 2000000000 2000000002], 2000000000, i32[0*3] => [10 1 7], 3)
// run: field(i32[0..12], i32[2000000001*64], 2000000000, i32[0*64] => [4*64], 64)
struct Triple { int a, b, c; };

export void field(const uniform Triple src[], const uniform int at[], uniform int first, uniform int dst[], uniform int n) {
    foreach (i = 0 ... n)
        dst[i] = src[at[i] - first].b;
}
