// A failed overload lists its candidates.
// diagnostics:
// check: candidate: `void put(varying int32, varying int32)`
// check: candidate: `void put(varying float, varying float)`
void put(int a, int b);
void put(float a, float b);
int put(int a, int b); //~ error: a different type

void f(int n, float x) {
    put(n);    //~ error: no function matches the call `put(varying int32)`
    put(n, x); //~ error: could mean more than one function
}
