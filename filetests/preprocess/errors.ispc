#define PAIR(a, b) a + b
#define PAIR(a, b) a - b //~ warning: redefined
#define BAD(a) #b //~ error: must be followed by a parameter
#define JOIN(a, b) a ## b
#frobnicate //~ error: unknown directive
#if 1 + //~ error: expected a value
#endif
#endif //~ error: has no `#if`
#error stop here //~ error: stop here
#pragma mystery //~ warning: unknown pragma
uniform int a = 1 PAIR(1); //~ error: takes 2 arguments, but is given 1
uniform int b = JOIN(1, +); //~ error: not one token
uniform int c = 1 @; //~ error: the character `@`
#pragma ignore warning
uniform float d = 1f;
#ifdef ISPC //~ error: has no `#endif`
