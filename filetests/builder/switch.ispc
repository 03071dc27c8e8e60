// Lanes fall through, break, continue and return from a `switch` on a varying or a uniform value.
// run: run(i32[0*8] => [11 10 -1 1100 1000 1100 1100 1100], i32[0*8] => [1 3 1 3 1 3 1 3], 8, 40)
static int by_lane(int x) {
    int sum = 0;
    switch (x) {
    case 0:
        sum += 1;
    case 1:
        sum += 10;
        break;
    case 2:
        return -1;
    default:
        sum += 100;
    case 4:
        sum += 1000;
    }
    return sum;
}

export void run(uniform int varied[], uniform int shared[], uniform int n, uniform int key) {
    foreach (i = 0 ... n) {
        varied[i] = by_lane(i);
        switch (key) {
        case -5: case 10: case 20: case 30:
            continue;
        case 40:
            shared[i] = 1;
            if (i % 2 == 0)
                break;
        case 50:
            shared[i] += 2;
        }
    }
}
