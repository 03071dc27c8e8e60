// No NaN can reach these indices, so the machine's scale turns them into offsets.
// flags: --no-internal-export-functions
// asm:
// not: vpslld
static uniform int next[512] = {1, 2, 3};

export void follow(const uniform float a[], uniform int out[]) {
    int x = (int)a[programIndex] & 255, y = (int)a[programCount + programIndex] & 255;
    out[programIndex] = next[next[x] + y] + next[next[x + 1] + y];
}
