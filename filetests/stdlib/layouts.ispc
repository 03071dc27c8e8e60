// targets: sse2-i32x4 avx2-i32x4 avx512skx-x4
// run: turn(f32[0..12] => [2 0 1 5 3 4 8 6 7 11 9 10])
// run: shorts(f32[-1 4 -9] => [1 2 3])
#include <short_vec.isph>

export void turn(uniform float a[]) {
    float x, y, z;
    aos_to_soa3(a, &x, &y, &z);
    soa_to_aos3(z, x, y, a);
}

export void shorts(uniform float a[]) {
    uniform float<3> v = {a[0], a[1], a[2]};
    v = sqrt(abs(v));
    a[0] = v.x, a[1] = v.y, a[2] = v.z;
}
