// A target's suffix comes before the decoration.
// flags: --vectorcall --target-os=windows
// asm: sse4,avx2
// check: half@@8:
// unordered: half_avx2@@8
// unordered: half_sse4@@8
export uniform float half(uniform float x) { return x / 2; }
