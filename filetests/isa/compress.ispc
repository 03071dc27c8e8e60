// A packed store writes only its own lanes, with no masked store before AVX-512.
// asm:
// check: vperm
// count: 0 vmaskmovps [
// asm: avx512skx-x16
// check: vcompressps
// run: keep(i32[1 0 2 3 0 0 4 5 0 6 0 0 0 0 0 0 7 8 9], i32[-1*10] => [1..10 -1], 19) == 9
// run: keep(i32[0 0 0 5 0 6 0 7], i32[0*3] => [5 6 7], 8) == 3
// run: keep(i32[1..17], i32[0*16] => [1..17], 16) == 16
// run: keep(i32[0*8], i32[9], 8) == 0
export uniform int keep(uniform int from[], uniform int to[], uniform int n) {
    uniform int count = 0;
    foreach (i = 0 ... n)
        if (from[i] != 0)
            count += packed_store_active(to + count, from[i]);
    return count;
}
