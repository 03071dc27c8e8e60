// Fast math divides by multiplying in the program's own code, and leaves the library's divisions alone.
// flags: --opt=fast-math
// after: split
// check: function %own(
// not: fdiv
// check: function %root(
// check: fdiv
export uniform float own(uniform float x) { return x / 3; }
export uniform float root(uniform float x) { return fmod(x, 3.f); }
