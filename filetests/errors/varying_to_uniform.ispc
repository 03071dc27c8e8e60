// The error says where the value became varying.
// diagnostics:
// check: `scale` is varying
// check: `spread` returns a varying value
float spread(uniform float x);

void f(uniform float table[]) {
    float scale = 2;
    uniform float a = table[0] * scale; //~ error: cannot convert `varying float` to `uniform float`
    uniform float b = 1 + spread(1);    //~ error: cannot convert
    uniform float c = (uniform float)table[programIndex]; //~ error: in a cast
}
