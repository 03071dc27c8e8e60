uniform int huge[65536][65536]; //~ error: this type is too large
float<5000> wide;               //~ error: must be from 1 to 1024

#define FOUR(a) a##0 = 0 ... 1, a##1 = 0 ... 1, a##2 = 0 ... 1, a##3 = 0 ... 1
#define SIXTEEN(a) FOUR(a##0), FOUR(a##1), FOUR(a##2), FOUR(a##3)
void grid() { foreach (SIXTEEN(a), SIXTEEN(b), SIXTEEN(c), SIXTEEN(d), e = 0 ... 1) {} } //~ error: 64 dimensions

template <int N> int endless(int x) { return endless<N + 1>(x); } //~ error: too many template instances
int f(int x) { return endless<0>(x); }
