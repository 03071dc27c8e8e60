// Three bytes of every four move as words, and the byte after the last is not read.
// remarks:
// check: coalesced 3 gathers
// run: sums(u8[0..127], i32[0*32] => [3 15 27 39 51 63 75 87 99 111 123 135 147 159 171 183 195 207 219 231 243 255 267 279 291 303 315 327 339 351 363 375], 32)
export void sums(const uniform uint8 src[], uniform int dst[], uniform int n) {
    foreach (i = 0 ... n)
        dst[i] = (int)src[4 * i] + (int)src[4 * i + 1] + (int)src[4 * i + 2];
}
