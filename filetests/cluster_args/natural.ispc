// Pointers come first, and the rest is read from one block that is laid out as a C struct.
// flags: --cluster-args=natural
// after: inline
// check: function %fill(i64, i64, i64) -> i32
// unordered: load.i8 readonly v2
// unordered: load.f64 readonly v2+8
// unordered: load.i16 readonly v2+16
// header:
// check: struct fill_args {
// nextln: int8_t a;
// nextln: double b;
// nextln: uint16_t c;
// check: int16_t fill(double *out, const int32_t *more, const struct fill_args *args);
// check: void plain(float *p);
// reflection:
// check: "block_size":24
// check: "name":"b","type":"double","kind":"float","position":2,"new_position":2,"offset":8,"size":8
// check: "name":"plain","block_size":0
export uniform int16 fill(uniform int8 a, uniform double out[], uniform double b, const uniform int more[],
                          uniform uint16 c) {
    out[0] = a + b + c + more[0];
    return a;
}

export void plain(uniform float p[]) { p[0] = 1; }
