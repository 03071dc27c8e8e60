// The tail of a `foreach` stores two overlapping pieces, and takes no masked store and no loop over its lanes.
// asm:
// not: vmaskmovps [
// after: scalarize
// not: masked_store

// run: count(u8[9*1] => [0..1], f64[9*1] => [0..1], 1)
// run: count(u8[9*2] => [0..2], f64[9*2] => [0..2], 2)
// run: count(u8[9*3] => [0..3], f64[9*3] => [0..3], 3)
// run: count(u8[9*4] => [0..4], f64[9*4] => [0..4], 4)
// run: count(u8[9*7] => [0..7], f64[9*7] => [0..7], 7)
// run: count(u8[9*13] => [0..13], f64[9*13] => [0..13], 13)
export void count(uniform uint8 bytes[], uniform double numbers[], uniform int n) {
    foreach (i = 0 ... n) {
        bytes[i] = i;
        numbers[i] = i;
    }
}
