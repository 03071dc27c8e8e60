// race: group=uniform out=i32 n=8192
// Decodes numbers of 7 bits a byte, with a reader whose state is behind a reference.
struct Reader { const uint8 *data; int at; uint32 sum; };

static uniform uint32 next(uniform Reader &reader) {
    uniform uint32 value = 0;
    for (uniform int shift = 0; shift < 28; shift += 7) {
        uniform uint8 byte = reader.data[reader.at++];
        value |= (uniform uint32)(byte & 127) << shift;
        if (byte < 224)
            break;
    }
    reader.sum += value;
    return value;
}

noinline void read_all(uniform Reader &reader, uniform int to[], uniform int n) {
    for (uniform int i = 0; i < n; ++i)
        to[i] = next(reader);
}

export void run(const uniform float floats[], const uniform uint32 bits[], uniform int dst[], uniform int n) {
    uniform Reader reader = {(const uniform uint8 *uniform)bits, 0, 0};
    read_all(reader, dst, n);
    dst[n] = reader.sum;
}
