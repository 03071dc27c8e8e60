// The result of a prototype may be a struct that is defined later, or never.
// run: run(f32[0*2] => [2 5])
struct Range;
struct Unseen;
uniform Range from_zero(uniform float high);
Range widened(float by);
Unseen elsewhere();

struct Range { float low, high; };

export void run(uniform float out[]) {
    out[0] = from_zero(2).high;
    out[1] = extract(widened(5).high, 0);
}

uniform Range from_zero(uniform float high) {
    uniform Range range = {0, high};
    return range;
}

Range widened(float by) {
    Range range = {-by, by};
    return range;
}
