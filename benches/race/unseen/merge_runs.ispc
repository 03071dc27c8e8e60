// race: group=uniform out=i32 n=4096
// Merges two rising sequences, in scalar code.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform int dst[], uniform int n) {
    uniform int *uniform left = dst + 2 * n;
    uniform int *uniform right = dst + 3 * n;
    left[0] = right[0] = 0;
    for (uniform int i = 1; i < n; ++i) {
        left[i] = left[i - 1] + (bits[i] & 15);
        right[i] = right[i - 1] + (bits[i] >> 28);
    }
    uniform int a = 0, b = 0, count = 0;
    while (a < n && b < n)
        dst[count++] = left[a] <= right[b] ? left[a++] : right[b++];
}
