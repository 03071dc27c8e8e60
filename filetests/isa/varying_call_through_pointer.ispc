// A call through a pointer keeps varying values and the mask in registers, and saves none of them.
// flags: --target-os=windows
// asm:
// not: [rsp
// not: movmsk
// count: 0 xmm6
float apply(float (*uniform f)(float, uniform int), float x) { return f(x, 3); }
