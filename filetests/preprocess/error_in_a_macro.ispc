// An error shows the macro's use, and the place in its body. `#line` renames the places after it.
// diagnostics:
// check: --> generated.in:41:20
// check: missing
// nextln: in this macro
#line 40 "generated.in"
#define TWICE(x) (missing * x)
float f() { return TWICE(1); }
