// flags: --target-os=windows
__vectorcall void own() {} //~ error: only an `extern "C"` function can be `__vectorcall`
export __vectorcall void exported() {} //~ error: use the flag `--vectorcall`

extern "C" __vectorcall void twice(uniform int);
extern "C" void twice(uniform int); //~ error: a different type

void point() {
    void (*uniform pointer)(uniform int) = twice; //~ error: __vectorcall
}
