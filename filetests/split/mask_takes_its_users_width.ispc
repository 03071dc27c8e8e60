// A mask that only governs 16-bit data has 16-bit lanes, whatever the target's name says.
// after: split
// not: mask_narrow
// not: sextend.i32
// run: larger(i16[0..16] => [77 77 77 77 77 77 6 7 8 9 10 11 12 13 14 15])
export void larger(uniform int16 a[]) {
    foreach (i = 0 ... 16)
        a[i] = a[i] > (int16)5 ? a[i] : (int16)77;
}
