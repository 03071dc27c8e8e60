// A mangled name holds the whole type and the target. Static and inline functions are not seen by other files.
// after: input
// check: function %shared___MvfvfPfe_avx2_m32x8
// check: function %plain(
// not: function %hidden
float shared(float x, uniform float *uniform p) { return x + *p; }
__attribute__((unmangled)) float plain(float x) { return x; }
static float hidden(float x) { return x; }
inline float hidden_too(float x) { return x; }
