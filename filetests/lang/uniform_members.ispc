// A struct with a uniform member can be scattered, and read through a plain varying pointer.
// run: run(i32[0*3] => [70 71 72], 3)
struct Tagged {
    uniform int tag;
    int value;
};

export void run(uniform int out[], uniform int n) {
    uniform Tagged all[3];
    foreach (i = 0 ... n) {
        Tagged own = {7, i};
        all[i] = own;
        uniform Tagged *pointer = &all[i];
        Tagged back = *pointer; //~ warning: only one lane's uniform members are kept
        out[i] = 10 * back.tag + back.value;
    }
}
