// race: group=memory out=f32 n=90
// Takes the greatest of each 2 by 2 block of an image, and quantises it.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    foreach (y = 0 ... n, x = 0 ... n) {
        int corner = 4 * n * y + 2 * x;
        float top = max(floats[corner], floats[corner + 1]);
        float bottom = max(floats[corner + 2 * n], floats[corner + 2 * n + 1]);
        dst[y * n + x] = floor(max(top, bottom) * 255);
    }
}
