// race: group=uniform out=i32 n=16384
// A table-driven checksum and a rolling hash, a byte at a time.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform int dst[], uniform int n) {
    const uniform uint8 *uniform bytes = (const uniform uint8 *uniform)(bits + 256);
    uniform uint32 a = 1, b = 0;
    for (uniform int i = 0; i < n; ++i) {
        a += bytes[i];
        b += a;
    }
    uniform int largest = 0;
    for (uniform int i = 0; i < n; ++i)
        if (bytes[i] + bytes[i + 1] > largest)
            largest = bytes[i] + bytes[i + 1];
    dst[0] = a; dst[1] = b; dst[2] = largest;
}
