/* Calls a kernel of the race, and writes its output to standard output.
 *
 * usage: call_kernel N CALLS     With no calls, it does all but the kernel's own work. */

#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum { WORDS = 1 << 17 };
void run(const float *floats, const uint32_t *bits, void *dst, int n);

static _Alignas(64) float floats[WORDS];
static _Alignas(64) uint32_t bits[WORDS], dst[WORDS];

static uint64_t next_random(void) {
    static uint64_t state = 1;
    return state = state * 6364136223846793005u + 1442695040888963407u;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    for (int i = 0; i < WORDS; i++) {
        floats[i] = (next_random() >> 40) / 16777216.0f;
        bits[i] = next_random() >> 32;
    }
    int n = atoi(argv[1]);
    for (int calls = atoi(argv[2]); calls > 0; calls--)
        run(floats, bits, dst, n);
    return write(STDOUT_FILENO, dst, sizeof dst) != sizeof dst;
}
