// Microsoft's manual gives `g` a word of the stack and Clang does not, so `h` has no sure place.
// flags: --target-os=windows --vectorcall
struct Pair { float x, y; };
typedef uniform int I;
export void late(I a, I b, I c, I d, I e, I f, uniform Pair g, I h) {} //~ error: may not agree
