// A field behind a pointer is loaded before the loop and stored after it, unless the other pointer leads to it.
// after: promote_memory
// check: icmp.i64 uge
// run: count_up(i32[5 0 0 0 0 0] => [9 5 6 7 8 0], 0, 1, 4)
// run: count_up(i32[0 0 5 0 0 0] => [5 6 9 8 0 0], 2, 0, 4)
// run: count_up(i32[0 0 0 0 5 0] => [5 6 7 8 9 0], 4, 0, 4)
export void count_up(uniform int memory[], uniform int counter_at, uniform int list_at, uniform int n) {
    uniform int *uniform counter = memory + counter_at, *uniform list = memory + list_at;
    for (uniform int i = 0; i < n; ++i) {
        list[i] = *counter;
        ++*counter;
    }
}
