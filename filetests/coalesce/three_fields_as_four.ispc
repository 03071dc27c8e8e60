// An indexed point is one load a lane. The last point ends at a page's end, so a gang that names it takes the other way.
// remarks:
// check: coalesced 3 gathers into 8 loads (8 x 4-wide)
// run: sums(f32[0..9], i32[0 1 0 1 1 0 0 1 2 0 1 0 1 0 1 0], f32[0*16] => [210 543 210 543 543 210 210 543 876 210 543 210 543 210 543 210], 16)
struct Point { float x, y, z; };

export void sums(const uniform Point points[], const uniform int which[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n) {
        Point p = points[which[i]];
        dst[i] = p.x + 10 * p.y + 100 * p.z;
    }
}
