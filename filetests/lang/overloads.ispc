// The cheapest conversions win, a constant converts most cheaply, and a reference prefers a reference.
// run: run(i32[0*7] => [2 1 3 4 5 4 12])
static uniform int pick(int a, int b) { return 1; }
static uniform int pick(float a, float b) { return 2; }
static uniform int pick(uniform int64 a, uniform int64 b) { return 3; }
static uniform int held(float x) { return 4; }
static uniform int held(const float &x) { return 5; }
static uniform int scaled(uniform int x, uniform int by = 3) { return x * by; }

export void run(uniform int out[]) {
    float x = 1;
    int n = 1;
    uniform int16 narrow = 1;
    const float &constant = x;
    float &changeable = x;
    out[0] = pick(x, 0);
    out[1] = pick(n, 0.5);
    out[2] = pick(narrow, narrow);
    out[3] = held(x);
    out[4] = held(constant);
    out[5] = held(changeable);
    out[6] = scaled(4);
}
