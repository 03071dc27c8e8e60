// The costs of pointers, arrays and short vectors.
// run: run(i32[0*7] => [1 2 1 3 5 6 8])
static uniform int take(uniform int * uniform p) { return 1; }
static uniform int take(const uniform int * uniform p) { return 2; }
static uniform int take(void * uniform p) { return 3; }
static uniform int zero(uniform int n) { return 4; }
static uniform int zero(uniform float * uniform p) { return 5; }
static uniform int fill(uniform float<3> v) { return 6; }
static uniform int fill(double d) { return 7; }
// A converted copy for a reference is a last resort, whatever the variables would like.
static uniform int copy(double a, uniform int b) { return 8; }
static uniform int copy(float a, const float &b) { return 9; }

export void run(uniform int out[]) {
    uniform int table[2];
    const uniform int constants[2] = {1, 2};
    uniform float other[2], scalar = 1;
    float x = 1;
    out[0] = take(table);
    out[1] = take(constants);
    out[2] = take(out);
    out[3] = take(other);
    out[4] = zero(0);
    out[5] = fill(scalar);
    out[6] = copy(x, 1);
}
