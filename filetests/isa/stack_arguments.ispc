// C takes eight vectors in registers. It may read the ninth from the stack with an aligned load.
// flags: --no-internal-export-functions --target-os=linux
// asm:
// check: and rsp, 0xffffffffffffffe0
// check: [rsp+0x18], xmm
// check: call nine
extern "C" void nine(float a, float b, float c, float d, float e, float f, float g, float h, float i);

export void pass(uniform float from[]) {
    float x = from[programIndex];
    nine(x, x, x, x, x, x, x, x, x);
}
