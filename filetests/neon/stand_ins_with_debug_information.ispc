// Stand-ins are found by their source locations, which `-g` uses too. This function begins with code that has none.
// flags: -g
// asm: neon-i32x4
// check: ushl v
// not: urhadd
export void shift(uniform int a[], uniform int counts[]) {
    while (*a != 0)
        a[programIndex] <<= counts[programIndex];
}
