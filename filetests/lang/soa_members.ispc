// A copy of a struct takes every slice of an `soa` member.
// targets: avx2-i32x8 sse4-i32x4
struct Point { int x, y; };
struct Cloud { int count; soa<2> Point points[2]; };

// run: copy(i32[1..10 0*9] => [1..10 1..10])
export void copy(uniform Cloud clouds[]) { clouds[1] = clouds[0]; }

// run: clear(i32[1..10] => [7 0*8])
export void clear(uniform Cloud clouds[]) {
    uniform Cloud empty = { 7 };
    clouds[0] = empty;
}

// run: widen(i32[1..10], 3) == 9
export uniform int widen(uniform Cloud clouds[], uniform int i) {
    varying Cloud cloud = clouds[0];
    return cloud.points[i].y;
}

// run: spread(i32[1..10 0*18] => [1..10 1..10 1..10])
export void spread(uniform Cloud clouds[]) {
    foreach (i = 1 ... 3)
        clouds[i] = clouds[0];
}
