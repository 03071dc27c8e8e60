// An error inside a template or a macro shows both places.
// diagnostics:
// check: in this macro
// check: which is instantiated here
#define LOW_BIT(x) ((x) & 1)
template <typename T> T remainder(T a) { return a % 2; } //~ error: `%` does not apply

float f(float x) {
    return remainder(x) + LOW_BIT(x); //~ error: `&` does not apply
}
