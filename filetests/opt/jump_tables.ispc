// A dense uniform `switch`, or a run of `else if`s on one value, jumps through a table. A sparse one is searched.
// asm:
// check: dense:
// check: jmp r
// check: chain:
// check: jmp r
// check: computed:
// check: jmp r
// check: jmp r
// check: sparse:
// not: jmp r
// run: dense(i32[-3 -2 -1 0 1 2 3 4 5 6 7 0x80000000 0x7fffffff], i32[1*13] => [0 11 12 16 4 0 7 8 1 9 0 0 0], 13)
// run: chain(i64[9 10 11 12 13 14 15 16 0x10000000a], i32[0*9] => [0 1 2 3 4 5 6 0 0], 9)
// run: computed(u8[0..10 255], i32[0*11] => [1 12 23 34 45 56 60 0 1 2 4], 11)
// run: sparse(i32[1 1000 7 5000], i32[0*4] => [1 4 0 6], 4)
export void dense(const uniform int codes[], uniform int out[], uniform int n) {
    for (uniform int i = 0; i < n; ++i) {
        switch (codes[i]) {
        case -2: out[i] += 10; break;
        case -1: out[i] *= 12; break;
        case 0: out[i] += 3;
        case 1: out[i] <<= 2; break;
        case 3: out[i] ^= 6; break;
        case 4: out[i] += 7; break;
        case 5: continue;
        case 6: out[i] |= 8; break;
        default: out[i] = 0;
        }
    }
}

export void chain(const uniform int64 codes[], uniform int out[], uniform int n) {
    for (uniform int i = 0; i < n; ++i) {
        uniform int64 code = codes[i];
        if (code == 10) out[i] += 1;
        else if (code == 11) out[i] += 2;
        else if (code == 12) out[i] += 3;
        else if (code == 13) out[i] += 4;
        else if (code == 14) out[i] += 5;
        else if (code == 15) out[i] += 6;
    }
}

export void computed(const uniform uint8 codes[], uniform int out[], uniform int n) {
    for (uniform int i = 0; i < n; ++i) {
        uniform uint code = codes[i];
        switch (code % 7 + (code == 7 ? 9 : 0) - (code > 7 && code < 10 ? 1 : 0)) {
        case 0: out[i] += 1; break;
        case 1: out[i] += 2; break;
        case 2: out[i] += 3; break;
        case 3: out[i] += 4; break;
        case 4: out[i] += 5; break;
        case 5: out[i] += 6; break;
        }
        switch ((uniform int)codes[i] - 1) {
        case 0: out[i] += 10; break;
        case 1: out[i] += 20; break;
        case 2: out[i] += 30; break;
        case 3: out[i] += 40; break;
        case 4: out[i] += 50; break;
        case 5: out[i] += 60; break;
        }
    }
}

export void sparse(const uniform int codes[], uniform int out[], uniform int n) {
    for (uniform int i = 0; i < n; ++i) {
        switch (codes[i]) {
        case 1: out[i] += 1; break;
        case 10: out[i] += 2; break;
        case 100: out[i] += 3; break;
        case 1000: out[i] += 4; break;
        case 2000: out[i] += 5; break;
        case 5000: out[i] += 6; break;
        }
    }
}
