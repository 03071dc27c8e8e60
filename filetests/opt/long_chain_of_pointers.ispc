// A pointer takes more trips to reach the chain's head than an analysis has rounds, and may still point to `out`.
#define TEN(step, t) step(t##0) step(t##1) step(t##2) step(t##3) step(t##4) step(t##5) step(t##6) step(t##7) step(t##8) step(t##9)
#define ALL(step) TEN(step, a) TEN(step, b) TEN(step, c) TEN(step, d) TEN(step, e) TEN(step, f) TEN(step, g)
#define DECLARE(p) uniform int *uniform p = &local;
#define SHIFT(p) { uniform int *uniform old = p; p = head; head = old; }

// run: chain(i32[1] => [5], 71) == 5
// run: chain(i32[1], 70) == 1
export uniform int chain(uniform int out[], uniform int n) {
    uniform int local = 0;
    DECLARE(head)
    ALL(DECLARE)
    for (uniform int trip = 0; trip < n; ++trip) {
        head = out;
        ALL(SHIFT)
    }
    out[0] = 1;
    *head = 5;
    return out[0];
}
