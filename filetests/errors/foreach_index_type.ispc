void narrow(uniform int n) {
    foreach (int16 i = 0 ... n) {} //~ error: must be an integer of 32 or 64 bits
    foreach (uniform int i = 0 ... n) {} //~ error: is varying
}
