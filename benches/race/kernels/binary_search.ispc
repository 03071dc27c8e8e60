// race: group=loops out=i32 n=4096
// Each lane searches a table on its own.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform int dst[], uniform int n) {
    uniform int table[1024];
    foreach (i = 0 ... 1024) table[i] = i * 64 + (bits[i] & 31);
    foreach (i = 0 ... n) {
        int key = bits[i] & 65535, low = 0, high = 1024;
        while (low < high) {
            int middle = (low + high) / 2;
            if (table[middle] < key) low = middle + 1; else high = middle;
        }
        dst[i] = low;
    }
}
