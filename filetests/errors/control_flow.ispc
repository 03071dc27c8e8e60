void f(int x, uniform int n) {
    foreach (i = 0 ... n) {
        break;                   //~ error: cannot leave a `foreach`
        foreach (j = 0 ... n) {} //~ error: cannot stand inside another
    }
    foreach_active (lane)
        return; //~ error: cannot leave a `foreach_active`
    continue;   //~ error: must stand inside a loop
    if (x > 0)
        goto end; //~ error: only legal under uniform control flow
    switch (x) {
    case 1:
    case 1: //~ error: already has this case
    case n: //~ error: known at compile time
        break;
    }
end:
    goto ende; //~ error: no label `ende`
}
