// race: group=compute out=i32 n=8192
// Splits a count of days into a year, a month and a day, by many divisions.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform int dst[], uniform int n) {
    foreach (i = 0 ... n) {
        int days = (int)(bits[i] & 0xffff) + 719468;
        int era = days / 146097, in_era = days % 146097;
        int year = (in_era - in_era / 1460 + in_era / 36524 - in_era / 146096) / 365;
        int in_year = in_era - (365 * year + year / 4 - year / 100);
        int shifted = (5 * in_year + 2) / 153;
        int month = shifted < 10 ? shifted + 3 : shifted - 9;
        dst[i] = (year + era * 400 + (month <= 2 ? 1 : 0)) * 10000 + month * 100 + in_year - (153 * shifted + 2) / 5 + 1;
    }
}
