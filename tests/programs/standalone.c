/* Runs the programs of cases.h, and compares what they write with the oracle's results. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef void Run(const char *, const char *, const char *, char *, char *, char *, int, int);

struct Output {
    const char *expected;
    int cells, cell_bytes;
    /* Its bits, or 0 for a type that is not a float. */
    uint64_t infinity;
};

#define CASE(seed, ...) Run run_##seed;
#include "cases.h"
#undef CASE

static const struct Case {
    Run *run;
    uint64_t seed;
    int count, argument;
    const char *inputs[3];
    struct Output outputs[3];
} cases[] = {
#define CASE(seed, ...) {run_##seed, seed, __VA_ARGS__},
#include "cases.h"
};

/* A cell's bits, and the same ones for every NaN. */
static uint64_t canonical(const struct Output *output, const char *bytes, int cell) {
    uint64_t bits = 0, sign = 1ull << (8 * output->cell_bytes - 1);
    memcpy(&bits, bytes + cell * output->cell_bytes, output->cell_bytes);
    return output->infinity && (bits & ~sign) > output->infinity ? UINT64_MAX : bits;
}

static int agrees(const struct Case *c) {
    char *found[3];
    int same = 1;
    for (int i = 0; i < 3; i++)
        found[i] = calloc(c->outputs[i].cells, c->outputs[i].cell_bytes);
    c->run(c->inputs[0], c->inputs[1], c->inputs[2], found[0], found[1], found[2], c->count, c->argument);
    for (int i = 0; i < 3; i++) {
        const struct Output *output = &c->outputs[i];
        for (int cell = 0; cell < output->cells; cell++)
            same &= canonical(output, found[i], cell) == canonical(output, output->expected, cell);
        free(found[i]);
    }
    return same;
}

int main(void) {
    int count = sizeof cases / sizeof *cases, wrong = 0;
    for (const struct Case *c = cases; c < cases + count; c++) {
        /* A crash ends the process, and this says where. */
        fprintf(stderr, "\rseed %llu ", (unsigned long long)c->seed);
        if (!agrees(c)) {
            fputs("is wrong\n", stderr);
            wrong++;
        }
    }
    fprintf(stderr, "\n%d of %d programs agree with the oracle\n", count - wrong, count);
    return wrong != 0;
}
