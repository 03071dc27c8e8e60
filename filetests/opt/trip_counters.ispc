// The lanes that are still in a loop have all made the same number of trips, so its limit is tested in a scalar.
// flags: --gangs-at-once=1
// after: peel_tails
// not: icmp_slt
// run: halvings(i32[1 2 9 100 100000 3 3 3 64] => [0 1 3 6 7 1 1 1 6], 9)
export void halvings(uniform int a[], uniform int n) {
    foreach (i = 0 ... n) {
        int x = a[i], count = 0;
        while (count < 7) {
            if (x == 1)
                break;
            x >>= 1;
            ++count;
        }
        a[i] = count;
    }
}
