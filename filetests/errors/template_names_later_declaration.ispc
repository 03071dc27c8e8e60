// diagnostics:
// check: a template does not see the `helper` that is declared later
// check: a template does not see the `gain` that is declared later
// check: a template does not see the `abs` that is declared later
struct Point { float x; };

template <typename T> void use(T value) {
    helper(value);      //~ error: unknown name `helper`
    value.x = gain;     //~ error: unknown name `gain`
    abs(value);         //~ error: no function matches
}

void helper(Point point);
uniform float gain;
Point abs(Point point);

void f(Point point) { use(point); }
