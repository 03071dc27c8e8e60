/* Runs the programs of cases.h, and compares what they write with the oracle's results. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ARRAYS = 6, PATIENCE_SECONDS = 20 };

typedef void Run(char *, char *, char *, char *, char *, char *, int, int, int64_t, int);

struct Array {
    const char *before;
    /* NULL if the array must not change. */
    const char *after;
    /* The array whose memory it is given. */
    int memory;
    int element_bytes;
    /* The bits of infinity, or 0 for a type that is not a float. */
    uint64_t infinity;
};

#define CASE(seed, ...) Run run_##seed;
#include "cases.h"
#undef CASE

static const struct Case {
    Run *run;
    unsigned long long seed;
    int count, bias;
    int64_t wide_bias;
    int argument, array_length;
    struct Array arrays[ARRAYS];
} cases[] = {
#define CASE(seed, ...) {run_##seed, seed, __VA_ARGS__},
#include "cases.h"
};

/* An element's bits, and the same ones for every NaN. */
static unsigned long long canonical(const struct Array *array, const char *bytes, int element) {
    uint64_t bits = 0, sign = 1ull << (8 * array->element_bytes - 1);
    memcpy(&bits, bytes + element * array->element_bytes, array->element_bytes);
    return array->infinity && (bits & ~sign) > array->infinity ? UINT64_MAX : bits;
}

static int agrees(const struct Case *c) {
    char *buffers[ARRAYS], *given[ARRAYS];
    for (int i = 0; i < ARRAYS; i++) {
        size_t size = c->array_length * c->arrays[i].element_bytes;
        buffers[i] = memcpy(malloc(size), c->arrays[i].before, size);
    }
    for (int i = 0; i < ARRAYS; i++)
        given[i] = buffers[c->arrays[i].memory];
    c->run(given[0], given[1], given[2], given[3], given[4], given[5], c->count, c->bias, c->wide_bias, c->argument);

    for (int i = 0; i < ARRAYS; i++) {
        const struct Array *array = &c->arrays[i];
        for (int element = 0; element < c->array_length; element++) {
            unsigned long long found = canonical(array, given[i], element);
            unsigned long long wanted = canonical(array, array->after ? array->after : array->before, element);
            if (found != wanted) {
                fprintf(stderr, "seed %llu: v%d[%d] is %#llx, not %#llx\n", c->seed, i, element, found, wanted);
                return 0;
            }
        }
    }
    return 1;
}

/* Each program has a process of its own, so that the run goes on after one that crashes or hangs. */
static int agrees_in_child(const struct Case *c) {
    pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_SECONDS);
        _exit(!agrees(c));
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0) {
        perror("cannot run a program");
        exit(2);
    }
    if (WIFSIGNALED(status))
        fprintf(stderr, "seed %llu: ended with signal %d\n", c->seed, WTERMSIG(status));
    return status == 0;
}

int main(void) {
    int count = sizeof cases / sizeof *cases, right = 0;
    for (int i = 0; i < count; i++)
        right += agrees_in_child(&cases[i]);
    fprintf(stderr, "%d of %d programs agree with the oracle\n", right, count);
    return right != count;
}
