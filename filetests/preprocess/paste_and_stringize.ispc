// preprocessed:
// check: "N" "4" "a + \"b\\n\"";
// nextln: xN x4 12 z 1e5 <<=;
// nextln: f(1) f(1 , 2, 3);
// nextln: g(1) g(1, 2) "" "a, b";
// nextln: 19 0 1;
#define N 4
#define TEXT(x) #x
#define VALUE(x) TEXT(x)
#define JOIN(a, b, c) a ## b ## c
#define LATE(a, b) JOIN(a, b,)
#define OPT(a, ...) f(a __VA_OPT__(, __VA_ARGS__))
#define GNU(a, rest...) g(a, ## rest)
#define ALL(...) #__VA_ARGS__
TEXT(N) VALUE(N) TEXT(  a   +   "b\n");
JOIN(x, N,) LATE(x, N) JOIN(1,,2) JOIN(,,z) JOIN(1,e,5) JOIN(<,<,=);
OPT(1) OPT(1, 2, 3);
GNU(1) GNU(1, 2) ALL() ALL(a, b);
__LINE__ __COUNTER__ __COUNTER__;
