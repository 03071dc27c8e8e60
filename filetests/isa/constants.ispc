// Constants that do not fit in registers are read from read-only data, and never spilled.
// flags: --disable-pass=widen --cpu=haswell
// asm:
// regex: ANY=.*
// check: vfmadd$ANY, [rip+.LC
// count: 0 [rsp
// run: horner(f32[0 1] => [24 300], 2)
export void horner(uniform float data[], uniform int n) {
    foreach (i = 0 ... n) {
        float x = data[i], sum = 1;
#pragma unroll
        for (uniform int k = 2; k <= 24; k++)
            sum = sum * x + k;
        data[i] = sum;
    }
}
