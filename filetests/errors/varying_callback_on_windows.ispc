// Windows passes a vector by its address, and a call through such a pointer passes it in a register.
// flags: --target-os=windows
typedef unmasked float (*Callback)(float x);
export void run(uniform Callback callback) {} //~ error: C cannot share

typedef unmasked void (*ByPointer)(varying float *uniform x);
export void run_by_pointer(uniform ByPointer callback) {}
