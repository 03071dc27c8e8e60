// flags: --target-os=windows
extern "C" __vectorcall void f(double two_registers);
export void g() { f(1); } //~ error: fills one vector register
