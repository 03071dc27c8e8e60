// Shifts and masks that have an instruction of their own.
// asm:
// check: bswap
// check: rorx
// check: rol
// check: bt
// check: bzhi
// check: blsr
// check: vpshufb
// not: vpmulld
// not: vdivp
// asm: avx512skx-x16
// check: vptestmd
// check: vprold

// run: from_big_endian(0x01020384) == 2214789633
export uniform uint32 from_big_endian(uniform uint32 x) { return x >> 24 | (x >> 8 & 0xff00) | (x << 8 & 0xff0000) | x << 24; }

// run: rotate_by_five(0xf0000001) == 62
export uniform uint32 rotate_by_five(uniform uint32 x) { return x << 5 | x >> 27; }

// run: rotate_by(0xf0000001, 4) == 31
export uniform uint32 rotate_by(uniform uint32 x, uniform uint32 n) { return x << n | x >> (32 - n); }

// run: has_bit(40, 3, 7, 9) == 7
// run: has_bit(40, 4, 7, 9) == 9
export uniform int has_bit(uniform uint32 x, uniform uint32 n, uniform int yes, uniform int no) { return x >> n & 1 ? yes : no; }

// run: low_bits(0xffff, 4) == 15
// run: low_bits(0xffff, 0) == 0
export uniform uint32 low_bits(uniform uint32 x, uniform uint32 n) { return x & ((1u << n) - 1); }

// run: without_lowest(40) == 32
export uniform uint64 without_lowest(uniform uint64 x) { return x & (x - 1); }

// run: swap_red_and_blue(u32[0x01020304*20] => [0x01040302*20], 20)
export void swap_red_and_blue(uniform uint32 pixels[], uniform int n) {
    foreach (i = 0 ... n) {
        uint32 p = pixels[i];
        pixels[i] = (p & 0xff00ff00) | (p >> 16 & 0xff) | (p & 0xff) << 16;
    }
}

// run: stir(u32[1 2 0x80000001 4*17] => [128 6 192 12*17], 20)
export void stir(uniform uint32 a[], uniform int n) {
    foreach (i = 0 ... n) {
        uint32 x = a[i];
        bool is_odd = (x & 1) != 0;
        a[i] = select(is_odd, x << 7 | x >> 25, 3 * x);
    }
}

// run: divide_by_place(i32[-100*8] => [-33 -25 -20 -16 -33 -25 -20 -16], 8)
export void divide_by_place(uniform int a[], uniform int n) {
    foreach (i = 0 ... n)
        a[i] /= (programIndex & 3) + 3;
}
