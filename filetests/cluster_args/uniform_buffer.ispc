// A struct starts at a multiple of 16 bytes, and stays in registers.
// flags: --cluster-args=uniform-buffer
// after: split
// check: readonly v0+20
// count: 0 stack_addr
// header:
// check: struct second_args {
// nextln: float scale;
// nextln: uint8_t _padding_4[12];
// nextln: struct Pair pair;
struct Pair { float first, second; };

export uniform float second(uniform float scale, uniform Pair pair) { return scale * pair.second; }
