// `--vectorcall` changes the exports alone. Each place here is the one that Clang chooses.
// flags: --vectorcall --target-os=windows --no-internal-export-functions
// header:
// check: extern float __vectorcall sixth(int32_t a,
// check: typedef void (*__ispc_result_of_handler)(float);
// nextln: extern __ispc_result_of_handler __vectorcall handler(void);
// check: /alternatename:short_@@8=short@@8
// check: __asm__("short")
// bindings:
// check: extern "vectorcall"
// asm:
struct Pair { float x, y; };
struct Quad { double v[4]; };
struct Halves { float16 v[4]; };
typedef void (*Handler)(uniform float);

// check: sixth@@48:
// nextln: xmm0, xmm5
export uniform float sixth(uniform int a, uniform int b, uniform int c, uniform int d, uniform int e, uniform float f) {
    return f;
}

// The fifth and the sixth keep their words of the stack.
// check: seventh@@56:
// check: eax, [rbp+0x40]
export uniform int seventh(uniform int a, uniform int b, uniform int c, uniform int d, uniform float e, uniform float f,
                           uniform int g) {
    return g;
}

// `b` has xmm1, which leaves xmm0 and xmm2 for `a`.
// check: around@@16:
// nextln: xmm0, xmm2
export uniform float around(uniform Pair a, uniform float b) { return a.y; }

// check: no_room@@64:
// nextln: xmm0, [rdx+8]
export uniform double no_room(uniform Quad a, uniform Quad b) { return b.v[1]; }

// check: result@@24:
// nextln: xmm1, xmm2
// nextln: ret
export uniform Pair result(uniform float x, uniform int n, uniform float y) {
    uniform Pair pair = {x, y};
    return pair;
}

// Four halves are returned in memory, so the address takes `rcx` and the argument is the second.
// check: halves@@8:
// check: xmm1
// check: [rcx
export uniform Halves halves(uniform float16 x) {
    uniform Halves all = {{x, x, x, x}};
    return all;
}

export uniform Handler handler() { return NULL; }
export void short(uniform int8 a) {}

// check: calls@@8:
// unordered: ymm1, [rcx]
// unordered: call wide@@40
// check: call plain
extern "C" __vectorcall void wide(uniform float *uniform a, float b);
extern "C" void plain();
export void calls(uniform float a[]) {
    wide(a, a[programIndex]);
    plain();
}
