// Loads, broadcasts, extensions and negations are parts of the instructions that use them.
// asm:
// regex: ANY=.*
// check: vbroadcastss ymm
// check: vpmovzxbd ymm$ANY, [
// check: vfnmadd
// sameln: , [
// asm: avx512skx-x16
// regex: ANY=.*
// check: vpmovzxbd zmm$ANY, [
// check: vfnmadd
// run: shade(f32[2], u8[0..40], f32[100*40], f32[0*40] => [100 98 96 94 92 90 88 86 _*31 22], 40)
export void shade(uniform float gain[], uniform uint8 bytes[], uniform float from[], uniform float to[], uniform int n) {
    foreach (i = 0 ... n)
        to[i] = from[i] - gain[0] * bytes[i];
}
