// The loop is masked only because of a `break` that comes after the `goto`.
void f(int x, uniform int n) {
    for (uniform int k = 0; k < n; ++k) {
        if (k == 3)
            goto end; //~ error: only legal under uniform control flow
        if (x == k)
            break;
    }
end:;
}
