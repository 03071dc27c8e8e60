// A template's names mean what they did where it is defined. Its operators are those of its first use.
// run: run(i32[0*6] => [1 2 2 4 10 6])
struct Pair { uniform int a, b; };
typedef int8 Cell;
static uniform int pick(uniform double x) { return 1; }

template <typename T> uniform int early(T x) { return pick(x); }
template <typename T> uniform int defined_later(T x);
template <typename T> uniform int cell_bits(T x) { return 4 * sizeof(uniform Cell); }
template <typename T> T sum(T x, T y) { return x + y; }
template <typename T> T twice(T x) { return sum(x, x); }
template <typename T> T magnitude(T x) { return abs(x); }

static uniform int pick(uniform float x) { return 2; }
template <typename T> uniform int late(T x) { return pick(x); }

static uniform Pair operator+(const uniform Pair &x, const uniform Pair &y) {
    uniform Pair total = {x.a + y.a, x.b + y.b};
    return total;
}
static uniform int abs(uniform int x) { return 0; }
typedef int64 Cell;

export void run(uniform int out[]) {
    uniform Pair pair = {5, 0};
    out[0] = early(1.f);
    out[1] = late(1.f);
    out[2] = defined_later(1.f);
    out[3] = cell_bits(0);
    out[4] = twice(pair).a;
    out[5] = magnitude(-6);
}

template <typename T> uniform int defined_later(T x) { return pick(x); }

// This would suit the operands better, but it comes after the use.
static uniform Pair operator+(uniform Pair x, uniform Pair y) { return x; }
