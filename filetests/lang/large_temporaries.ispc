// A reference to a large struct that is gathered, or is a slice of an `soa` array, refers to a copy.
// targets: avx2-i32x8 sse4-i32x4
struct Big { int a[100]; };

static noinline int fourth(const Big &big) { return big.a[3]; }
static noinline uniform int uniform_fourth(const uniform Big &big) { return big.a[3]; }

// run: gathered(i32[0..400], i32[0*4] => [303 203 103 3])
export void gathered(uniform Big bigs[], uniform int out[]) {
    foreach (i = 0 ... 4)
        out[i] = fourth(bigs[3 - i]);
}

// run: sliced(i32[0..400], 1) == 13
export uniform int sliced(uniform int data[], uniform int i) {
    soa<4> Big * uniform bigs = (soa<4> Big * uniform)data;
    return uniform_fourth(bigs[i]);
}

// run: assigned(i32[0..400], 1) == 13
export uniform int assigned(uniform int data[], uniform int i) {
    soa<4> Big * uniform bigs = (soa<4> Big * uniform)data;
    uniform Big copy;
    return (copy = bigs[i]).a[3];
}
