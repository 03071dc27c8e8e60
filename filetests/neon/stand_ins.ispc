// The instructions that CLIF cannot name, as an independent decoder reads them.
// asm: neon-i32x4
// check: left
// check: umin
// nextln: ushl v0.4s
// check: right
// check: neg
// nextln: sshl v0.4s
// check: zeros
// nextln: clz v0.4s, v0.4s
// check: ones
// nextln: cnt v
// nextln: uaddlp v
// nextln: uaddlp v0.4s
// check: from_half
// nextln: fcvtl v0.4s, v0.4h
// check: to_half
// nextln: fcvtn v0.4h, v0.4s
// check: moved
// nextln: mov v0.s[1], v1.s[2]
// check: system
// check: prfm pldl2keep, [x0]
// check: mrs
// check: msr
// check: mrs
unmasked int left(int x, int count) { return x << count; }

unmasked int right(int x, int count) { return x >> (count & 31); }

unmasked int zeros(int x) { return count_leading_zeros(x); }

unmasked int ones(int x) { return popcnt(x); }

unmasked float from_half(float16 x) { return x; }

unmasked float16 to_half(float x) { return x; }

unmasked int moved(int x, int y) { return shuffle(x, y, programIndex == 1 ? 6 : programIndex); }

unmasked uniform int64 system(uniform float *uniform p) {
    prefetch_l2(p);
    fastmath();
    return clock();
}
