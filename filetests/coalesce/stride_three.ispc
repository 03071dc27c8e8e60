// Three fields take five shuffles inside blocks, and six more in the masked tail.
// With two-source permutes they take three whole loads.
// after: coalesce
// count: 11 ; shuffle
// remarks: avx512skx-x8
// check: coalesced 3 gathers into
// remarks: avx512skx-x16
// check: coalesced 3 gathers into
// run: sums(f32[0..99], f32[0*33] => [210 543 876 1209 1542 1875 2208 2541 2874 3207 3540 3873 4206 4539 4872 5205 5538 5871 6204 6537 6870 7203 7536 7869 8202 8535 8868 9201 9534 9867 10200 10533 10866], 33)
struct Point { float x, y, z; };

export void sums(const uniform Point points[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n)
        dst[i] = points[i].x + 10 * points[i].y + 100 * points[i].z;
}
