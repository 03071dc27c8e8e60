// A local whose address goes only to an ISPC function is blended, although C is called too.
// flags: --no-internal-export-functions
// after: scalarize
// not: masked_store
extern "C" void note();
void use(int &x);

export void twice(uniform int a[]) {
    int x = a[programIndex];
    use(x);
    note();
    if (x > 0)
        x = 2 * x;
    use(x);
}
