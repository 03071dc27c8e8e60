// A variable can be used where control has jumped past its declaration.

// run: before_cases(i32[0..4] => [7 2 0 0])
export void before_cases(uniform int a[]) {
    foreach (i = 0 ... 4) {
        switch (a[i]) {
            bool is_first;
            double value;
        case 0:
            is_first = true, value = 7;
            a[i] = is_first ? value : 1;
            break;
        case 1:
            is_first = false, value = 2;
            a[i] = is_first ? 1 : value;
            break;
        default:
            a[i] = 0;
        }
    }
}

// run: past_goto(i32[0..4] => [0 1 5 5], true)
export void past_goto(uniform int a[], uniform bool skips) {
    if (skips)
        goto later;
    bool holds = false;
    int64 value = 1;
later:
    if (programIndex >= 2 && programIndex < 4) {
        holds = true, value = 5;
        if (holds)
            a[programIndex] = value;
    }
}
