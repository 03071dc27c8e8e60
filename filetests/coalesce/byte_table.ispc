// A table of bytes is kept in registers, and read by shuffles.
// targets: avx2-i8x32 sse4-i8x16 sse2-i32x4 avx2-i32x8 avx1-i32x16
// after: coalesce avx2-i8x32
// not: gather
// asm: avx2-i8x32
// check: vpshufb

static const uniform uint8 DIGITS[16] = {48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 97, 98, 99, 100, 101, 102};

// run: high_digit(u8[0 0x9f 0xa0 0xff*37] => [48 57 97 102*37], 40)
export void high_digit(uniform uint8 text[], uniform int n) {
    foreach (i = 0 ... n)
        text[i] = DIGITS[text[i] >> 4];
}

// run: substitute(u8[0 15 16 127 128 255*35] => [255 240 239 128 127 0*35], 40)
export void substitute(uniform uint8 text[], uniform int n) {
    uniform uint8 table[256];
    foreach (i = 0 ... 256)
        table[i] = 255 - i;
    foreach (i = 0 ... n)
        text[i] = table[text[i]];
}
