// A pointer with varying values is not always called as C is, so it cannot lead to a C function.
extern "C" float spread(float x);
extern "C" uniform float16 halve(uniform float16 x);

float (* uniform wide)(float) = spread; //~ error: cannot convert
uniform float16 (* uniform narrow)(uniform float16) = halve;
