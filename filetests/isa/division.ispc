// Division by a constant multiplies. A lane that is off may divide by zero.
// asm:
// not: div
// check: by_lanes
// check: vdivpd
// run: by_seven(i32[-2147483648 -8 -7 6 7 2147483647] => [-306783378 -1 -1 0 1 306783378], 6, 4294967295) == 5
// run: by_lanes(i32[7 -7 5 2147483647] => [3 -3 5 1], i32[2 2 0 2147483646], 4)
// flags: --no-internal-export-functions
export uniform uint32 by_seven(uniform int data[], uniform int n, uniform uint32 scalar) {
    foreach (i = 0 ... n)
        data[i] /= 7;
    return scalar % 10;
}

export void by_lanes(uniform int data[], uniform int divisors[], uniform int n) {
    foreach (i = 0 ... n)
        if (divisors[i] != 0)
            data[i] /= divisors[i];
}
