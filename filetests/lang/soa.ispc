// An `soa` array holds each member side by side, and its pointers step from one element to the next.
// run: run(f32[1 2 3 4 10 20 30 40 5 6 7 8 50 60 70 80], f32[0*7] => [22 33 44 55 66 77 88], 7) == 605
struct Point {
    float x, y;
};

export uniform int run(uniform float raw[], uniform float out[], uniform int n) {
    soa<4> Point *uniform second = (soa<4> Point *uniform)raw + 1;
    foreach (i = 0 ... n) {
        Point point = second[i];
        out[i] = point.x + point.y;
    }
    soa<2> Point listed[2] = {{{1, 2}, {3, 4}}, {{5, 6}, {7, 8}}};
    return 100 * listed[3].x + (&second[5] - second);
}
