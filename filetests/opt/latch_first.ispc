// The paths of a loop jump back to its test, which falls through to the next trip.
// flags: --no-internal-export-functions
// asm:
// check: jmp $(header=\.L\d+)
// check: $(latch=\.L\d+):
// check: jge
// nextln: $header:
// check: jmp $latch
// run: apply(i32[0 1 2 3 4 1], 6, i32[0*6] => [1 3 1 0 0 0])
export void apply(const uniform int codes[], uniform int n, uniform int trace[]) {
    uniform int value = 0;
    for (uniform int i = 0; i < n; ++i) {
        switch (codes[i]) {
        case 0: value += 1; break;
        case 1: value *= 3; break;
        case 2: value >>= 1; break;
        case 3: value ^= trace[0]; break;
        case 4: value /= trace[1]; break;
        }
        trace[i] = value;
    }
}
