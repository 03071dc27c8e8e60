// C passes a `float16` in a vector register, so a pointer to an ISPC function cannot lead to one that takes it.
extern "C" uniform float16 halve(uniform float16 x);
extern "C" uniform float twice(uniform float x);

uniform float16 (* uniform narrow)(uniform float16) = halve; //~ error: cannot convert
uniform float (* uniform wide)(uniform float) = twice;
