// The first three are also in `kernels.clif`, and are built in `main.rs`. The rest are timed with bounds checks.

export void mandelbrot(const uniform float xs[], const uniform float ys[], uniform int limit, uniform int counts[],
                       uniform int64 start, uniform int64 end) {
    foreach (int64 i = start ... end) {
        float x0 = xs[i], y0 = ys[i], x = x0, y = y0;
        int count;
        for (count = 0; count < limit; count++) {
            float xx = x * x, yy = y * y;
            if (xx + yy > 4)
                break;
            y = y0 + (x + x) * y;
            x = x0 + (xx - yy);
        }
        counts[i] = count;
    }
}

export void collatz(const uniform uint32 src[], uniform int counts[], uniform int64 start, uniform int64 end) {
    foreach (int64 i = start ... end) {
        uint32 x = src[i];
        int count = 0;
        for (; x != 1; count++) {
            if ((x & 1) == 0)
                x >>= 1;
            else
                x = 3 * x + 1;
        }
        counts[i] = count;
    }
}

export uniform int64 filter(const uniform float src[], uniform float limit, uniform float dst[], uniform int64 start,
                            uniform int64 end) {
    uniform int64 length = 0;
    foreach (int64 i = start ... end) {
        float x = src[i];
        if (x > limit)
            length += packed_store_active(dst + length, x);
    }
    return length;
}

#define KERNEL(name) \
    export void name(const uniform float src[], const uniform int keys[], uniform float dst[], uniform int n)

KERNEL(scale) { foreach (i = 0 ... n) dst[i] = 2 * src[i] + 1; }
KERNEL(soften) { foreach (i = 0 ... n) if (src[i] > 1) dst[i] = sqrt(src[i]); }
KERNEL(stencil) { foreach (i = 0 ... n) dst[i] = src[i] + 2 * src[i + 1] + src[i + 2]; }
KERNEL(strided) { foreach (i = 0 ... n) dst[i] = src[3 * i] * src[3 * i + 1] + src[3 * i + 2]; }
KERNEL(gather) { foreach (i = 0 ... n) dst[i] = src[keys[i]]; }
KERNEL(interpolate) { foreach (i = 0 ... n) dst[i] = src[keys[i]] + src[i] * src[keys[i] + 1]; }
KERNEL(scatter) { foreach (i = 0 ... n) dst[keys[i]] = src[i]; }
