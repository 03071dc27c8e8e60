#include <stdlib.h>

void orbits(float *results, int count);

int main(int argc, char **argv) {
    static float results[256];
    orbits(results, atoi(argv[1]));
    return 0;
}
