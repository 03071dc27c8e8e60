// race: group=memory out=i32 n=1024
// Computes a table-driven checksum of a 32-byte record in each lane.
export void run(const uniform float floats[], const uniform uint32 bits[], uniform int dst[], uniform int n) {
    foreach (i = 0 ... n) {
        uint32 crc = ~0u;
        for (uniform int word = 0; word < 8; ++word) {
            crc ^= bits[256 + word * n + i];
            for (uniform int byte = 0; byte < 4; ++byte)
                crc = bits[crc & 255] ^ crc >> 8;
        }
        dst[i] = ~crc;
    }
}
