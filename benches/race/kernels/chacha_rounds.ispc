// race: group=compute out=i32 n=1024
// Runs the rounds of a stream cipher on a block in each lane.
static inline uint32 turn(uint32 x, uniform int by) { return x << by | x >> (32 - by); }

static inline void quarter(uint32 s[], uniform int a, uniform int b, uniform int c, uniform int d) {
    s[a] += s[b]; s[d] = turn(s[d] ^ s[a], 16);
    s[c] += s[d]; s[b] = turn(s[b] ^ s[c], 12);
    s[a] += s[b]; s[d] = turn(s[d] ^ s[a], 8);
    s[c] += s[d]; s[b] = turn(s[b] ^ s[c], 7);
}

export void run(const uniform float floats[], const uniform uint32 bits[], uniform int dst[], uniform int n) {
    foreach (i = 0 ... n) {
        uint32 s[16];
        for (uniform int k = 0; k < 16; ++k) s[k] = bits[k];
        s[12] = i;
        for (uniform int round = 0; round < 4; ++round) {
            quarter(s, 0, 4, 8, 12); quarter(s, 1, 5, 9, 13); quarter(s, 2, 6, 10, 14); quarter(s, 3, 7, 11, 15);
            quarter(s, 0, 5, 10, 15); quarter(s, 1, 6, 11, 12); quarter(s, 2, 7, 8, 13); quarter(s, 3, 4, 9, 14);
        }
        for (uniform int k = 0; k < 16; ++k) dst[k * n + i] = s[k] + bits[k];
    }
}
