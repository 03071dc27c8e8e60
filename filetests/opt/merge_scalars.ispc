// Neighbouring scalar work becomes vector work, with signs that differ by lane.
// asm:
// check: turn:
// nextln: vmovups xmm
// not: vmulss
// check: add_one:
// run: turn(f32[1 2 3 4] => [-9 7 -17 19], 5)
// run: add_one(i32[1 0 0 0 0] => [1 2 3 4 5], 1)
export void turn(uniform float v[], uniform float k) {
    uniform float x = v[0], y = v[1], z = v[2], w = v[3];
    v[0] = x - y * k;
    v[1] = y + x * k;
    v[2] = z - w * k;
    v[3] = w + z * k;
}

// Each store may feed the next load, so these stay apart.
export void add_one(uniform int a[], uniform int distance) {
    for (uniform int i = 0; i < 4; ++i)
        a[i + distance] = a[i] + 1;
}
