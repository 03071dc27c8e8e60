// SSE4.1 can test 64-bit lanes for equality, but cannot order them, so two tests do not become one of a range.
// targets: sse2-i32x4 sse4.1-i32x4 sse4.2-i32x4
// run: run(i64[-2 -1 0 1] => [-1 7 7 2])
export void run(uniform int64 numbers[]) {
    foreach (i = 0 ... 4) {
        int64 number = numbers[i];
        numbers[i] = number != 0 && number != -1 ? number + 1 : 7;
    }
}
