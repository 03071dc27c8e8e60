// Cranelift is given the shapes for which it has one instruction.
// asm: neon-i32x8
// check: fused
// check: fmla
// check: widened
// check: smull v
// check: smull2
// check: clamped
// check: sqxtun
// check: looked_up
// check: tbl
// check: by_constant
// check: umull v
// not: rev64
// check: accumulated
// check: umlal v
// check: umlal2
// check: mls
// check: usra
// check: truncated
// nextln: uzp1
// nextln: uzp1
// nextln: ret
unmasked float fused(float a, float b, float c) { return a * b + c; }

unmasked int widened(int16 a, int16 b) { return (int)a * (int)b; }

unmasked uint8 clamped(int x) { return (uint8)clamp(x, 0, 255); }

unmasked float looked_up(float table, int lanes) { return shuffle(table, lanes); }

unmasked uint64 by_constant(uint32 x) { return (uint64)x * 0x12345678; }

unmasked uint32 accumulated(uint32 total, uint16 a, uint16 b, uint32 c, uint32 d) {
    return total + (uint32)a * (uint32)b - c * d + (c >> 3);
}

unmasked int8 truncated(int x) { return (int8)x; }
