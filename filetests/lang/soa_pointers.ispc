// In memory, a pointer into an `soa` array is the address of a block and an `int32` position in it.
struct Sample {
    int16 channel;
    double time;
};
typedef soa<4> Sample *uniform Cursor;
typedef soa<4> Sample *varying Cursors;
typedef soa<4> Sample (*uniform Row)[2];
struct Span {
    int8 kind;
    soa<4> Sample *start;
};

// run: sizes(i32[0*5] => [16 16 24 56 16])
export void sizes(uniform int out[]) {
    out[0] = sizeof(Cursor);
    out[1] = sizeof(Cursors) / programCount;
    out[2] = sizeof(uniform Span);
    out[3] = sizeof(soa<4> Span);
    out[4] = sizeof(Row);
}

// As an integer, a pointer is the address of the member, or of a struct's first member.
// run: addresses(f64[0*10], i64[0*4] => [2 16 46 72], i64[0*6] => [8 16 24 32 48 56])
export void addresses(uniform double raw[], uniform int64 out[], uniform int64 times[]) {
    Cursor samples = (Cursor)raw;
    uniform int64 start = (uniform int64)raw;
    out[0] = (uniform int64)&samples[1].channel - start;
    out[1] = (uniform int64)&samples[1].time - start;
    out[2] = (uniform int64)(samples + 7) - start;
    out[3] = (uniform int64)&samples[7].time - start;
    foreach (i = 0 ... 6)
        times[i] = (int64)&samples[i].time - start;
}

static noinline void advance(uniform Span spans[], uniform int n) {
    foreach (i = 0 ... n)
        spans[i].start += i;
}

// run: layout(f64[0*10], i64[0*6] => [0 0 0 3 40 1])
export void layout(uniform double raw[], uniform int64 out[]) {
    uniform Span spans[6];
    for (uniform int i = 0; i < 6; i++)
        spans[i].start = (Cursor)raw;
    advance(spans, 6);
    uniform int chosen[3] = {0, 3, 5};
    for (uniform int k = 0; k < 3; k++) {
        uniform int64 *uniform words = (uniform int64 *uniform)&spans[chosen[k]].start;
        out[2 * k] = words[0] - (uniform int64)raw;
        out[2 * k + 1] = *(uniform int *uniform)(words + 1);
    }
}

static noinline void step(Cursors &cursors, int by) { cursors += by; }

// Varying pointers, and those inside an `soa` block, keep both of their parts.
// run: stored(f64[0 1 2 3 4 0 5 6 7 8], f64[0*6] => [3 5 7 9 11 13])
export void stored(uniform double raw[], uniform double out[]) {
    soa<4> Span spans[2];
    foreach (i = 0 ... 6) {
        Cursors cursors = (Cursor)raw;
        step(cursors, i);
        spans[i].start = cursors;
    }
    foreach (i = 0 ... 6)
        out[i] = spans[i].start->time + spans[i].start[1].time;
}

static noinline void next_row(Row &row) { row++; }

// run: rows(f64[0*11 7 0*8]) == 7
export uniform double rows(uniform double raw[]) {
    Row row = (Row)raw;
    next_row(row);
    return (*row)[0].time;
}

// An unsigned index with its top bit set is not negative.
// run: far(f64[0], 0x80000001) == 21474836482
export uniform int64 far(uniform double raw[], uniform uint32 index) {
    return (uniform int64)&((Cursor)raw)[index].channel - (uniform int64)raw;
}
