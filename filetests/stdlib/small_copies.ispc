// A copy of a few bytes calls nothing, and a local that is only copied stays in registers.
// asm:
// not: call
// run: slide(u8[0..48] => [0 1 2 0..45])
// run: fill(u8[0*48] => [0 200*47], 200)
// run: bits_of(1.0) == 1065353216
// run: cleared(5) == 5
export void slide(uniform uint8 bytes[]) { memmove(bytes + 3, bytes, 45); }

export void fill(uniform uint8 bytes[], uniform uint8 value) { memset(bytes + 1, value, 47); }

export uniform int bits_of(uniform float x) {
    uniform int bits;
    memcpy(&bits, &x, sizeof(x));
    return bits;
}

export uniform int cleared(uniform int x) {
    uniform int counts[6];
    memset(counts, 0, sizeof(counts));
    counts[4] += x;
    return counts[1] + counts[4];
}
