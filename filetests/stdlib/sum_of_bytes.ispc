// The bytes of a gang are added up by one instruction, and the sum wraps as a byte does.
// asm:
// check: vpsadbw
// run: total(u8[200*3 0..61], 64) == 126
export uniform int total(const uniform uint8 bytes[], uniform int n) {
    uniform uint8 sum = 0;
    foreach (i = 0 ... n)
        sum += reduce_add(bytes[i]);
    return sum;
}
