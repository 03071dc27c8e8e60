// Cranelift aligns its stack to only 16 bytes, so an address that the program looks at is rounded up.
// run: low_bits(3) == 0
struct Line { int words[4]; } __attribute__((aligned(256)));

static noinline uniform int offset_of(uniform Line *uniform line) { return (uniform int64)line & 255; }

export uniform int low_bits(uniform int depth) {
    uniform Line line;
    return offset_of(&line) | (depth > 0 ? low_bits(depth - 1) : 0);
}
