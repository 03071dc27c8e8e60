// Each kernel reads up to 4n floats in [0, 1), and writes up to 4n. `kernels.rs` has each in scalar Rust.

struct Point { float x, y, z; };

export void rotate_points(const uniform Point src[], uniform Point dst[], uniform int n) {
    foreach (i = 0 ... n) {
        Point p = src[i];
        Point turned = {0.6f * p.x - 0.8f * p.y, 0.8f * p.x + 0.6f * p.y, p.z + 1};
        dst[i] = turned;
    }
}

export void interpolate(const uniform float src[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n) {
        float place = src[i] * 1000;
        int j = (int)place;
        dst[i] = src[j] + (place - j) * (src[j + 1] - src[j]);
    }
}

export void brighten(const uniform uint8 src[], uniform float dst[], uniform int n) {
    uniform uint8 * uniform bytes = (uniform uint8 * uniform)dst;
    foreach (i = 0 ... 16 * n)
        bytes[i] = min(((int)src[i] * 5) >> 2, 255);
}

export void damped_wave(const uniform float src[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n)
        dst[i] = exp(-3 * src[i]) * sin(20 * src[i]) + log(1 + src[i]);
}

export void escape_time(const uniform float src[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n) {
        float cr = 2.0f * i / n - 1.5f, zr = cr, zi = 0.25f;
        int steps = 0;
        for (; steps < 64 && zr * zr + zi * zi <= 4; ++steps) {
            float next = zr * zr - zi * zi + cr;
            zi = 2 * zr * zi + 0.25f;
            zr = next;
        }
        dst[i] = steps;
    }
}

export void median_of_five(const uniform float src[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n) {
        float window[5];
        for (uniform int k = 0; k < 5; ++k)
            window[k] = src[i + k];
        for (uniform int a = 0; a < 3; ++a)
            for (uniform int b = a + 1; b < 5; ++b)
                if (window[b] < window[a]) {
                    float least = window[b];
                    window[b] = window[a];
                    window[a] = least;
                }
        dst[i] = window[2];
    }
}
