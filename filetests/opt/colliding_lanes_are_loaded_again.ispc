// What a scatter stored is not what a gather at the same addresses gives, if two lanes have one address.
// run: last_wins(i32[0 0 1 1], i32[0*2] => [11 13], i32[0*4] => [11 11 13 13], 4)
export void last_wins(const uniform int at[], uniform int cells[], uniform int out[], uniform int n) {
    foreach (i = 0 ... n) {
        int j = at[i];
        cells[j] = 10 + i;
        out[i] = cells[j];
    }
}
