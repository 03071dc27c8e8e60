// On Windows a C function must keep xmm6 to xmm15, which a function of ours may destroy.
// flags: --target-os=windows --no-internal-export-functions
// asm:
// count: 10 vmovups [rbp
// check: vmovups [rbp], xmm6
// check: vmovups [rbp+0x90], xmm15
// check: call other
// check: vmovups xmm6, [rbp]
// check: vmovups xmm15, [rbp+0x90]
void other();
export void enter() { other(); }
