// The symbol counts the arguments that are left.
// flags: --vectorcall --target-os=windows --cluster-args=natural --no-internal-export-functions
// header:
// check: __vectorcall scale(float *data, const struct scale_args *args);
// asm:
// check: scale@@16:
// check: [rdx]
// check: [rcx]
export void scale(uniform float gain, uniform float data[], uniform int n) { data[0] = gain * n; }
