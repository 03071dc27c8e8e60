// Each lane leaves the loop when its own point escapes.
static inline int escape_time(float cr, float ci, uniform int limit) {
    float zr = cr, zi = ci;
    int steps = 0;
    while (steps < limit) {
        float rr = zr * zr, ii = zi * zi;
        if (rr + ii > 4)
            break;
        zi = 2 * zr * zi + ci;
        zr = rr - ii + cr;
        ++steps;
    }
    return steps;
}

export void mandelbrot(uniform int steps[], uniform int width, uniform int height, uniform int limit) {
    uniform float pixel = 3.0f / width;
    for (uniform int y = 0; y < height; ++y)
        foreach (x = 0 ... width)
            steps[y * width + x] = escape_time(x * pixel - 2.1f, (y - height / 2) * pixel, limit);
}
