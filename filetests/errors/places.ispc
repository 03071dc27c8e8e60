struct Tagged {
    uniform int tag;
};
void bump(float &x);

void f(const uniform float fixed[], uniform float table[], uniform Tagged all[], int i, float<2> v) {
    fixed[0] = 1;        //~ error: cannot assign to `const uniform float`
    i + 1 = 2;           //~ error: it is a value, not a variable
    v.yx = v;            //~ error: it is a value, not a variable
    v.z = 1;             //~ error: has no element `z`
    bump(table[i]);      //~ error: a different place in each lane
    Tagged own = all[i]; //~ error: each lane has a different
}
