// A range is empty whenever its end is not above its start, however far apart they are.
// run: rounds(1001, -2147483648) == 0
// run: rounds(2147483647, -2147483648) == 0
// run: rounds(5, -2147483646) == 0
// run: rounds(-2147483647, -2147483637) == 10
// run: rounds(2147483637, 2147483647) == 10
export uniform int rounds(uniform int start, uniform int end) {
    int count = 0;
    foreach (i = start ... end) {
        count++;
    }
    return reduce_add(count);
}
