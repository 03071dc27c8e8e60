// race: group=compute out=f32 n=8192 tolerance=1e-3
// Turns the hue of colours, with a chain of branches for each sector of the wheel.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n) {
        float r = floats[i], g = floats[n + i], b = floats[2 * n + i];
        float high = max(r, max(g, b));
        float range = high - min(r, min(g, b));
        float hue;
        if (range < 1e-6f) hue = 0;
        else if (high == r) hue = (g - b) / range;
        else if (high == g) hue = 2 + (b - r) / range;
        else hue = 4 + (r - g) / range;
        hue += 7.5f;
        hue -= 6 * floor(hue / 6);
        for (uniform int channel = 0; channel < 3; ++channel) {
            float k = hue + 5 - 2 * channel;
            if (k >= 6) k -= 6;
            dst[channel * n + i] = high - range * clamp(min(k, 4 - k), 0.0f, 1.0f);
        }
    }
}
