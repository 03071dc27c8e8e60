// Fast math divides by multiplying in the program's own code, and leaves the library's divisions alone.
// flags: --opt=fast-math
// after: split
// check: function %own(
// not: fdiv
// check: function %decoded(
// check: fdiv
export uniform float own(uniform float x) { return x / 3; }
export uniform float decoded(uniform int x) { return srgb8_to_float(x); }
