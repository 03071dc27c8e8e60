// The options that switch parts of an instruction set off leave none of those instructions.
// flags: --opt=disable-zmm --opt=disable-gathers --opt=disable-scatters
// asm: avx512skx-x16
// not: zmm
// not: vgather
// not: vscatter
// check: ymm
// not: zmm
// not: vgather
// not: vscatter

// run: invert(i32[2 0 1 3..20], f32[0..20], f32[0*20] => [1 2 0 3..20], 20)
export void invert(const uniform int order[], const uniform float from[], uniform float to[], uniform int n) {
    foreach (i = 0 ... n)
        to[order[i]] = from[order[order[order[i]]]];
}
