// Apple's variadic arguments are on the stack, and narrow integers are packed there.
// flags: --target=neon-i32x4 --target-os=macos
// asm:
// check: packed:
// unordered: , #0x10]
// unordered: , #0x11]
// check: shown:
// check: [sp
// check: bl printf
extern "C" uniform int packed(uniform int a, uniform int b, uniform int c, uniform int d, uniform int e, uniform int f,
                              uniform int g, uniform int h, uniform uint8 first, uniform uint8 second) {
    return first * second;
}

extern "C" void shown(uniform double x) { print("%", x); }
