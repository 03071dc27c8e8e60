// A test of a mask takes three instructions, and a loop keeps its constants and its variable in place.
// asm: neon-i32x4
// check: fmov v
// check: .L
// not: fmov v
// not: mov v
// check: bit v
// not: addv
// check: sqxtn
// nextln: mov x
// nextln: cb
unmasked float halve(float x) {
    do {
        x *= 0.5f;
    } while (x > 1.5f);
    return x;
}
