// A pointer with no varying values is called as C calls it, and still carries the mask.
// run: mark_odd(i32[0*8] => [0 7 0 7 0 7 0 7], 0)
// run: mark_odd(i32[0*8] => [9*8], 1)
// targets: avx2-i32x8 sse2-i32x8
struct Value { int8 low; int64 high; };
typedef void (*Mark)(uniform int a[], uniform Value value);

static noinline void active_lanes(uniform int a[], uniform Value value) { a[programIndex] = value.low; }
static noinline unmasked void all_lanes(uniform int a[], uniform Value value) { a[programIndex] = value.high; }

export void mark_odd(uniform int a[], uniform int which) {
    uniform Mark marks[] = {active_lanes, all_lanes};
    uniform Value value = {7, 9};
    if (programIndex & 1)
        marks[which](a, value);
}
