// A large frame is probed, and C code is never entered or returned to with the upper halves in use.
// flags: --no-internal-export-functions
// asm:
// check: test
// sameln: [rsp]
// nextln: sub rsp, 0x1000
// check: vzeroupper
// nextln: call consume
extern "C" void consume(uniform float data[]);

export void fill(uniform int n) {
    uniform float data[5000];
    foreach (i = 0 ... n)
        data[i] = i;
    consume(data);
}
