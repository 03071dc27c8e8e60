/* What the C side of every batch starts with. It needs no header of the C library, so any compiler can build it. */

#include "k.h"
#include <stddef.h>

int printf(const char *format, ...);

#if defined(_WIN32) && !defined(__clang__)
#define MINGW_GCC
#endif
#ifdef _MSC_VER
int _fltused;
#endif

/* Clang cuts up a vector that is wider than a register, and on Windows widens one that is narrower. It passes a struct
   that holds such a vector as the convention says. */
#ifdef __clang__
#define IN_STRUCT_FOR_CLANG(vector) struct { vector v; }
#else
#define IN_STRUCT_FOR_CLANG(vector) vector
#endif

_Alignas(256) unsigned char sent[BUFFER], seen[BUFFER];
/* Which bytes belong to a value, and are not padding. */
static bool matters[BUFFER];
/* The mask that the last ISPC callee ran under. */
uint64_t lanes_seen;
int lane_off = 1;
#define ALL_LANES (~0ull >> (64 - LANES))
#define SOME_LANES (ALL_LANES - 2)

static int signature, used_bytes, calls, failures;
static volatile int extended;

#define SENT(type, position) (*(type *)(sent + position * SLOT))
#define SEE(position, value) *(__typeof__(value) *)(seen + position * SLOT) = value
/* Clang stores the whole register here, and so shows whether the other side has extended the value. */
#define SEE_NARROW(position, value) \
    extended = value; \
    if (extended == SENT(__typeof__(value), position)) SEE(position, value)

static unsigned char random_byte(void) {
    static uint64_t state;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return state >> 56;
}

static void make_byte(int at, unsigned char byte) {
    sent[at] = byte;
    seen[at] = ~byte;
    matters[at] = true;
}

static void make_bytes(int at, int count) {
    while (count--) make_byte(at++, random_byte());
}

#define MAKE_1(at) make_bytes(at, 1)
#define MAKE_2(at) make_bytes(at, 2)
#define MAKE_4(at) make_bytes(at, 4)
#define MAKE_8(at) make_bytes(at, 8)

static void make_bools(int at, int count) {
    while (count--) make_byte(at++, random_byte() & 1);
}

static void make_mask(int at, int lanes, int lane_bytes) {
    while (lanes--) {
        unsigned char byte = -(random_byte() & 1);
        for (int i = 0; i < lane_bytes; i++) make_byte(at++, byte);
    }
}

static void begin(int number, int values) {
    signature = number;
    used_bytes = values * SLOT;
    for (int at = 0; at < used_bytes; at++) matters[at] = false;
}

/* Compares what one call has passed, and makes ready for the next. `lanes` is 0 if the callee was C. */
static void check(const char *call, uint64_t lanes) {
    int reported = -1;
    for (int at = 0; at < used_bytes; at++) {
        if (matters[at] && seen[at] != sent[at] && reported != at / SLOT) {
            reported = at / SLOT;
            printf("signature %d, %s: value %d differs at byte %d\n", signature, call, reported, at % SLOT);
            failures++;
        }
        seen[at] = ~sent[at];
    }
    if (lanes_seen != lanes) {
        printf("signature %d, %s: the mask is %x\n", signature, call, (unsigned)lanes_seen);
        failures++;
    }
    lanes_seen = 0;
    calls++;
}

typedef void Test(void);

/* An optimising compiler keeps these numbers in the registers that a callee must preserve. */
#define EACH(step) step(0) step(1) step(2) step(3) step(4) step(5) step(6) step(7) step(8) step(9)
#define KEEP(n) double kept_float##n = one; long long kept_integer##n = one;
#define ADD(n) + kept_float##n + kept_integer##n

__attribute__((noinline)) static int run(Test *const *tests, int count) {
    static volatile double one = 1;
    EACH(KEEP)
    for (int i = 0; i < count; i++) {
        if (tests[i]) tests[i]();
    }
    if (one EACH(ADD) != 21) {
        printf("a register was not preserved\n");
        failures++;
    }
    printf("%d\n", calls);
    return failures > 0;
}

