// A gather that stays says why. Its lanes feed the next without passing through a vector.
// remarks:
// check: kept 1 gather as 8 scalar loads: the lanes' addresses are not a constant distance apart
// after: coalesce
// count: 8 extractlane
// run: chain(i32[3 8 13 2 7 12 1 6 11 0 5 10 15 4 9 14], i32[0*16] => [2 15 12 9 6 3 0 13 10 7 4 1 14 11 8 5], 16)
export void chain(const uniform int next[], uniform int dst[], uniform int n) {
    foreach (i = 0 ... n)
        dst[i] = next[(next[next[i]] + 1) & 15];
}
