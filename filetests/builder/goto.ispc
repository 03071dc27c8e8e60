// Under uniform control, `goto` may leave a loop, enter one, and pass a declaration.
// run: jumps(3) == 106
// run: jumps(0) == 100
export uniform int jumps(uniform int n) {
    uniform int sum = 0;
    if (n > 0)
        goto inside;
    while (true) {
        if (n == 0)
            goto done;
    inside:
        sum += n--;
    }
done:
    return sum + 100;
}
