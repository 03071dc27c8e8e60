// Clearing an array of empty structs takes no code, however long it is.
// after: input
// not: iadd
struct Empty {};
export void clear() { uniform Empty many[100000000] = {}; }
