// A struct starts in a stack slot, and is promoted to registers.
// after: input
// check: explicit_slot
// after: coalesce
// not: stack_addr
// run: swap(f32[1 2 3] => [-1 -2 -3], 3)
struct Pair {
    float first, second;
};

export void swap(uniform float values[], uniform int n) {
    foreach (i = 0 ... n) {
        Pair pair = {values[i], 2 * values[i]};
        values[i] = pair.first - pair.second;
    }
}
