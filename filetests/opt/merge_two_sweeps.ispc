// Two sweeps store to the same places, too far apart for the first to be deleted. Each is merged by itself.
// after: merge_again
// count: 16 store.i8x16
// not: store.i8x2
// run: fill(i8[7*66] => [0 1*64 7])
export unmasked void fill(uniform int8 bytes[]) {
#pragma unroll
    for (uniform int i = 0; i < 64; ++i)
        bytes[i] = 0;
#pragma unroll
    for (uniform int i = 1; i < 65; ++i)
        bytes[i] = 1;
}
