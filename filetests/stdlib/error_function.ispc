// run: both(f64[-2 0.25 0.75 5], f64[0*4] => [-0.9953222650189527 0.2763263901682369 0.7111556336535151 0.9999999999984626],
//     f64[0*4] => [1.9953222650189528 0.7236736098317631 0.28884436634648486 1.537459794428035e-12]) within 1e-15
export void both(const uniform double x[], uniform double a[], uniform double b[]) {
    foreach (i = 0 ... 4)
        a[i] = erf(x[i]), b[i] = erfc(x[i]);
}
