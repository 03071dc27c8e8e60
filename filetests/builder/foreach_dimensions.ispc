// Each point of a ragged range is visited once, by rows or by tiles.
// run: visit(i32[0*105] => [11*105], 3, 5, 7)
export void visit(uniform int out[], uniform int depth, uniform int height, uniform int width) {
    foreach (z = 0 ... depth, y = 0 ... height, x = 0 ... width)
        out[(z * height + y) * width + x] += 1;
    foreach_tiled (z = 1 ... depth + 1, y = -2 ... height - 2, x = 0 ... width)
        out[((z - 1) * height + y + 2) * width + x] += 10;
}
