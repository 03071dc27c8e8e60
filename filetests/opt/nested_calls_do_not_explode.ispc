// Thirty levels that each call the next twice would be a billion copies, if all were inlined.
// run: top(7) == 75
static uniform int f0(uniform int x) { return x; }
static uniform int f1(uniform int x) { return x > 1 ? f0(x - 1) + 3 : f0(x + 2) ^ 1; }
static uniform int f2(uniform int x) { return x > 2 ? f1(x - 1) + 3 : f1(x + 2) ^ 2; }
static uniform int f3(uniform int x) { return x > 3 ? f2(x - 1) + 3 : f2(x + 2) ^ 3; }
static uniform int f4(uniform int x) { return x > 4 ? f3(x - 1) + 3 : f3(x + 2) ^ 4; }
static uniform int f5(uniform int x) { return x > 5 ? f4(x - 1) + 3 : f4(x + 2) ^ 5; }
static uniform int f6(uniform int x) { return x > 6 ? f5(x - 1) + 3 : f5(x + 2) ^ 6; }
static uniform int f7(uniform int x) { return x > 7 ? f6(x - 1) + 3 : f6(x + 2) ^ 7; }
static uniform int f8(uniform int x) { return x > 8 ? f7(x - 1) + 3 : f7(x + 2) ^ 8; }
static uniform int f9(uniform int x) { return x > 9 ? f8(x - 1) + 3 : f8(x + 2) ^ 9; }
static uniform int f10(uniform int x) { return x > 10 ? f9(x - 1) + 3 : f9(x + 2) ^ 10; }
static uniform int f11(uniform int x) { return x > 11 ? f10(x - 1) + 3 : f10(x + 2) ^ 11; }
static uniform int f12(uniform int x) { return x > 12 ? f11(x - 1) + 3 : f11(x + 2) ^ 12; }
static uniform int f13(uniform int x) { return x > 13 ? f12(x - 1) + 3 : f12(x + 2) ^ 13; }
static uniform int f14(uniform int x) { return x > 14 ? f13(x - 1) + 3 : f13(x + 2) ^ 14; }
static uniform int f15(uniform int x) { return x > 15 ? f14(x - 1) + 3 : f14(x + 2) ^ 15; }
static uniform int f16(uniform int x) { return x > 16 ? f15(x - 1) + 3 : f15(x + 2) ^ 16; }
static uniform int f17(uniform int x) { return x > 17 ? f16(x - 1) + 3 : f16(x + 2) ^ 17; }
static uniform int f18(uniform int x) { return x > 18 ? f17(x - 1) + 3 : f17(x + 2) ^ 18; }
static uniform int f19(uniform int x) { return x > 19 ? f18(x - 1) + 3 : f18(x + 2) ^ 19; }
static uniform int f20(uniform int x) { return x > 20 ? f19(x - 1) + 3 : f19(x + 2) ^ 20; }
static uniform int f21(uniform int x) { return x > 21 ? f20(x - 1) + 3 : f20(x + 2) ^ 21; }
static uniform int f22(uniform int x) { return x > 22 ? f21(x - 1) + 3 : f21(x + 2) ^ 22; }
static uniform int f23(uniform int x) { return x > 23 ? f22(x - 1) + 3 : f22(x + 2) ^ 23; }
static uniform int f24(uniform int x) { return x > 24 ? f23(x - 1) + 3 : f23(x + 2) ^ 24; }
static uniform int f25(uniform int x) { return x > 25 ? f24(x - 1) + 3 : f24(x + 2) ^ 25; }
static uniform int f26(uniform int x) { return x > 26 ? f25(x - 1) + 3 : f25(x + 2) ^ 26; }
static uniform int f27(uniform int x) { return x > 27 ? f26(x - 1) + 3 : f26(x + 2) ^ 27; }
static uniform int f28(uniform int x) { return x > 28 ? f27(x - 1) + 3 : f27(x + 2) ^ 28; }
static uniform int f29(uniform int x) { return x > 29 ? f28(x - 1) + 3 : f28(x + 2) ^ 29; }
static uniform int f30(uniform int x) { return x > 30 ? f29(x - 1) + 3 : f29(x + 2) ^ 30; }
export uniform int top(uniform int x) { return f30(x); }
