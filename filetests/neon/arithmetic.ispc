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
unmasked float fused(float a, float b, float c) { return a * b + c; }

unmasked int widened(int16 a, int16 b) { return (int)a * (int)b; }

unmasked uint8 clamped(int x) { return (uint8)clamp(x, 0, 255); }

unmasked float looked_up(float table, int lanes) { return shuffle(table, lanes); }
