// flags: --target-os=linux --vectorcall
extern "C" __vectorcall void f(); //~ error: only for Windows
