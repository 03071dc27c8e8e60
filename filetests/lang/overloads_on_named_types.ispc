// A call tries only the overloads that name its arguments' structs and enums, and those that name none.
// run: run(i32[0*10] => [1 2 3 4 5 6 6 7 8 9])
struct A { uniform int n; };
struct B { uniform int n; };
struct C { uniform int n; };
enum Side { LEFT };
enum Other { ANOTHER };

static uniform int kind(uniform A a) { return 1; }
static uniform int kind(const uniform B &b) { return 2; }
static uniform int kind(uniform A * uniform a) { return 3; }
static uniform int kind(void * uniform any) { return 4; }
static uniform int kind(uniform Side side) { return 5; }
static uniform int kind(uniform int number) { return 6; }
static uniform int kind(uniform B * uniform b, uniform int n) { return 7; }
template <typename T> uniform int kind(uniform C c, T x) { return 8; }
template <typename T> uniform int kind(T x, uniform C c) { return 9; }

export void run(uniform int out[]) {
    uniform A a, several[2];
    uniform B b;
    uniform C c;
    out[0] = kind(a);
    out[1] = kind(b);
    out[2] = kind(several);
    out[3] = kind(&c);
    out[4] = kind(LEFT);
    out[5] = kind(ANOTHER);
    out[6] = kind(1);
    out[7] = kind(NULL, 1);
    out[8] = kind(c, a);
    out[9] = kind(a, c);
}
