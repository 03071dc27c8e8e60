// A struct with no name is called after what holds it, so that the headers of two files do not clash.
// header:
// unordered: struct Outer_middle_inner {
// unordered: struct Outer_middle {
// unordered: struct Outer_next {
// count: 0 anonymous
struct Outer {
    struct {
        struct { int x; } inner[2];
    } middle;
    struct { double y; } *next;
};

export void touch(uniform Outer * uniform outer) {}
