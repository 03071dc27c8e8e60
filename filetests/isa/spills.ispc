// Twenty accumulators do not fit in sixteen registers. Those that spill are read straight from the frame.
// asm:
// regex: ANY=.*
// check: and rsp, 0xffffffffffffffe0
// check: vmovups [rsp
// check: vp$ANY, [rsp
// asm: avx512skx-x16
// not: [rsp
// run: stir(i32[0..3] => [190 210 230], 0)
// run: stir(i32[0..3] => [6080 6720 7360], 5)
#define EACH(do) do(0, 1) do(1, 2) do(2, 3) do(3, 4) do(4, 5) do(5, 6) do(6, 7) do(7, 8) do(8, 9) do(9, 10) do(10, 11) \
    do(11, 12) do(12, 13) do(13, 14) do(14, 15) do(15, 16) do(16, 17) do(17, 18) do(18, 19) do(19, 20)
#define START(n, next) int a##n = x + n;
#define STEP(n, next) a##n += a##next;
#define SUM(n, next) +a##n

export void stir(uniform int data[], uniform int rounds) {
    foreach (i = 0 ... 3) {
        int x = data[i];
        EACH(START)
        for (uniform int round = 0; round < rounds; round++) {
            int a20 = a0;
            EACH(STEP)
        }
        data[i] = EACH(SUM);
    }
}
