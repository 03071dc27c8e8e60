// The parser goes on after an error, and the checker still runs.
void f(uniform int n) {
    uniform int a = (n + ; //~ error: expected an expression
    for (uniform int k = 0 k < n; ++k) { //~ error: expected `;`
        n = 1;
    }
    n = programIndex; //~ error: cannot convert
}

void g() {
    print("% %\n", 1); //~ error: the format has 2
}
