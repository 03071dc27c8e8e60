// A struct of floats goes in vector registers, and the address for a large result in x8.
// asm: neon-i32x4
// check: last:
// check: v2.
// check: ret
// check: large:
// check: [x8
struct Point { float x, y, z; };
struct Large { int64 words[3]; };

extern "C" uniform float last(uniform Point p) { return p.z; }

extern "C" uniform Large large(uniform int64 word) {
    uniform Large result = {{word, word + 1, word * word}};
    return result;
}
