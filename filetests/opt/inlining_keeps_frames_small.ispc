// Each inlined copy has its own locals, so copies of a large array would overflow a stack that calls do not.
// after: inline
// count: 3 ; %pick
static inline uniform int pick(uniform int at) {
    uniform int table[1000000];
    table[at] = at;
    return table[at / 2 * 2];
}

uniform int four(uniform int at) {
    return pick(at) + pick(at + 2) + pick(at + 4) + pick(at + 6);
}
