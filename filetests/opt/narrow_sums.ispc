// A sum whose lanes are only added up at the end takes neighbouring narrow lanes together.
// asm: avx2-i32x16
// check: vpsadbw
// check: vpmaddwd
// check: vpsadbw
// asm: avx2vnni-i32x16
// check: vpdpbusd
// asm: avx512icl-x16
// check: vpdpbusd

// run: distance(u8[0..70], u8[255*70], 70) == 15435
export uniform int distance(const uniform uint8 a[], const uniform uint8 b[], uniform int n) {
    int sum = 0;
    foreach (i = 0 ... n)
        sum += abs((int)a[i] - (int)b[i]);
    return reduce_add(sum);
}

// run: correlate(u8[255*70], i8[-128*69 127], 70) == -2219775
export uniform int correlate(const uniform uint8 a[], const uniform int8 b[], uniform int n) {
    int sum = 0;
    foreach (i = 0 ... n)
        sum += (int)a[i] * (int)b[i];
    return reduce_add(sum);
}

// run: count_letters(u8[60..130], 70) == 26
export uniform int count_letters(const uniform uint8 text[], uniform int n) {
    int count = 0;
    foreach (i = 0 ... n) {
        uint8 c = text[i];
        if (c >= 97 && c <= 122)
            ++count;
    }
    return reduce_add(count);
}

// A sum whose lanes are also read one by one keeps them.
// run: first_and_total(u8[1*64], i32[0*2] => [1 64])
export void first_and_total(const uniform uint8 a[], uniform int out[]) {
    int sum = 0;
    foreach (i = 0 ... 64)
        sum += a[i];
    out[0] = extract(sum, 0) * programCount / 64;
    out[1] = reduce_add(sum);
}
