// A varying member is read and written as uniform lanes, at constant offsets in nested structs.
// after: pointer_casts
// not: stack_addr
// run: lanes(i32[0*2] => [12 55], 10)
struct Inner { int first[1], second; };
struct Outer { float before; Inner inner; };

export void lanes(uniform int dst[], uniform int start) {
    Outer outer = {0, {{0}, start + programIndex}};
    uniform int * uniform lane = (uniform int * uniform)&outer.inner.second;
    lane[1] = 5 * lane[1];
    dst[0] = lane[2];
    dst[1] = extract(outer.inner.second, 1);
}
