// A local whose address escapes stays in memory, and is right.
// after: pointer_casts
// check: stack_addr
// run: through_call(3) == 4
static noinline void bump(uniform int * uniform p) { ++*p; }

export uniform int through_call(uniform int x) {
    uniform int local = x;
    bump(&local);
    return local;
}
