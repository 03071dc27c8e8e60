// race: group=memory out=f32 n=128
// Transposes a matrix in tiles.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    foreach_tiled (y = 0 ... n, x = 0 ... n)
        dst[x * n + y] = floats[y * n + x];
}
