// A frame that no stack could hold is refused.
extern "C" void consume(uniform int8 data[]);

export void huge() { uniform int8 a[200000000], b[200000000], c[200000000]; consume(a); consume(b); consume(c); } //~ error: bytes of stack
