uniform int huge[65536][65536]; //~ error: this type is too large
float<5000> wide;               //~ error: must be from 1 to 1024

template <int N> int endless(int x) { return endless<N + 1>(x); } //~ error: too many template instances
int f(int x) { return endless<0>(x); }
