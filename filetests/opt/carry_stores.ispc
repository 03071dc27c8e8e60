// A recurrence takes its last value from a register, unless another store may have changed it.
// flags: --no-internal-export-functions --disable-pass=unroll_counted
// after: carry_stores
// check: function %running
// check: load.i32
// check: $(=block\d+)($(=v\d+): i32, $(last=v\d+): i32):
// check: ($last, $(=v\d+))  ; imul_nsw
// run: running(i32[1 1 1 1 1] => [1 4 13 40 121], 5)
// run: disturbed(i32[1 1 1 1 1] => [1 4 0 1 4], 2, 5)
// run: disturbed(i32[1 1 1 1 1] => [0 4 13 40 121], 0, 5)
export void running(uniform int a[], uniform int n) {
    for (uniform int i = 1; i < n; ++i)
        a[i] += 3 * a[i - 1];
}

export void disturbed(uniform int a[], uniform int cleared, uniform int n) {
    for (uniform int i = 1; i < n; ++i) {
        a[i] += 3 * a[i - 1];
        a[cleared] = i >= cleared ? 0 : a[cleared];
    }
}
