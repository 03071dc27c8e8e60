// An unknown name suggests a near one.
// diagnostics:
// check: did you mean `weight`?
// check: did you mean `sqrt`?
// check: did you mean `Point`?
// check: did you mean `height`?
// check: write `int8` or `uint8`
struct Point {
    float height;
};

void f(float weight, Point point) {
    wieght = 1;       //~ error: unknown name `wieght`
    sqtr(weight);     //~ error: unknown name `sqtr`
    Piont other;      //~ error: unknown type `Piont`
    point.heigth = 1; //~ error: has no member
    char letter;      //~ error: unknown type `char`
}
