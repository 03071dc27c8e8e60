// Large structs are copied by loops, and still only in the lanes that are on.
// run: run(i32[0*4] => [5 6 5 8], 4)
struct Table {
    int cells[100];
};

static Table filled(int last) {
    Table table = {{5}};
    table.cells[99] = last;
    return table;
}

export void run(uniform int out[], uniform int n) {
    foreach (i = 0 ... n) {
        Table table = filled(0);
        if (i % 2 == 1)
            table = i > 0 ? filled(i) : table;
        out[i] = table.cells[0] + table.cells[50] + table.cells[99];
    }
}
