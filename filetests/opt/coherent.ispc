// An arm of a `cif` has a copy for when all lanes take it, whose stores need no mask.
// after: coherent
// check: function %run
// check: all.
// not: coherent
// run: run(f32[1*40] => [2*40], f32[0*40] => [3*40], 40) == 120
// run: run(f32[-1*40], f32[0*40] => [1*40], 40) == 0
// run: run(f32[1 -1 2 -2 3] => [2 -1 4 -2 6], f32[0*5] => [3 1 5 2 7], 5) == 15
// run: counted(i32[3*32 0 1 2], i32[0*35] => [3*32 0 1 2], 35)
export uniform float run(uniform float a[], uniform float b[], uniform int n) {
    float sum = 0;
    foreach (i = 0 ... n) {
        float x = a[i];
        cif (x > 0) {
            a[i] = 2 * x;
            b[i] = 2 * x + 1;
            sum += 2 * x + 1;
        } else {
            b[i] = -x;
        }
    }
    return reduce_add(sum);
}

export void counted(const uniform int counts[], uniform int out[], uniform int n) {
    foreach (i = 0 ... n) {
        cfor (int k = 0; k < counts[i]; ++k) {
            out[i] += 1;
            if (k > 100)
                break;
        }
    }
}
