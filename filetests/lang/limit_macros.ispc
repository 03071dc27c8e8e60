// The limits of unsigned types are unsigned, so an `int` is compared with them as unsigned.
// run: run(i32[0*8] => [1 1 1 1 0 0 0 0], -1)
export void run(uniform int out[], uniform int minus_one) {
    out[0] = minus_one > UINT8_MAX;
    out[1] = minus_one > UINT16_MAX;
    out[2] = minus_one == UINT32_MAX;
    out[3] = minus_one == UINT64_MAX;
    out[4] = minus_one > INT8_MAX;
    out[5] = minus_one > INT16_MAX;
    out[6] = minus_one > INT32_MAX;
    out[7] = minus_one > INT64_MAX;
}
