// Global and static variables have constant initialisers, which may hold addresses.
// run: run(i32[0*4] => [30 7 0 16])
static const uniform int width = 2 + 1;
static uniform int grid[][width] = {{1, 2, 3}, {10, 20, 30}};
static uniform int *uniform last = &grid[1][0] + 2;
static const uniform struct { int a; float<2> b; int c; } nested = {7, 8};

export void run(uniform int out[]) {
    out[0] = *last;
    out[1] = nested.a;
    out[2] = nested.c;
    out[3] = nested.b.x + nested.b.y;
}
