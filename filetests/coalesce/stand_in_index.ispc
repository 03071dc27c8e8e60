// A lane that has left the loop holds an index far outside the array, and loads where an earlier trip did.
// run: walk(i32[1 2 3 1000000000], i32[0 1 2 3 1000000000 3 2 1 0] => [4 3 2 1 0 1 2 3 4], 9)
// run: walk(i32[], i32[1000000000*9] => [0*9], 9)
export void walk(const uniform int next[], uniform int at[], uniform int n) {
    foreach (i = 0 ... n) {
        int steps = 0;
        for (int node = at[i]; node < 4; node = next[node])
            ++steps;
        at[i] = steps;
    }
}
