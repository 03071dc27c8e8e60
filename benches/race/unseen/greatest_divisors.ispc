// race: group=compute out=i32 n=2048
// Finds greatest common divisors by shifts and subtractions.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform int dst[], uniform int n) {
    foreach (i = 0 ... n) {
        int a = bits[i] & 0xfff | 1, b = bits[n + i] & 0xfff;
        while (b != 0) {
            if ((b & 1) == 0) {
                b >>= 1;
                continue;
            }
            int smaller = min(a, b);
            b = max(a, b) - smaller;
            a = smaller;
        }
        dst[i] = a;
    }
}
