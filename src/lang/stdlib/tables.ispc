// The tables that the library is expanded over. `build/library.rs` explains the notation.

@table both: V = uniform, varying

@table all: T = int8, uint8, int16, uint16, int32, uint32, int64, uint64, float16, float, double

// S begins the names of signed and unsigned operations.
@table integers: T S LOW HIGH =
    int8   s -128                       127,
    uint8  u 0                          255,
    int16  s -32768                     32767,
    uint16 u 0                          65535,
    int32  s 0x80000000u                0x7fffffff,
    uint32 u 0                          0xffffffffu,
    int64  s 0x8000000000000000ull      0x7fffffffffffffffll,
    uint64 u 0                          0xffffffffffffffffull

// U holds the bits. F ends a literal. Adding ROUNDER rounds to an integer, which is left in the low bits.
@table floats: T U F SIGN FRACTION BIAS SMALLEST LARGEST ROUNDER INFINITY NAN =
    float  uint32 f 31 23 127  0x1p-126f  0x1.fffffep127f         0x1.8p23f floatbits(0x7f800000u) floatbits(0x7fc00000u),
    double uint64 d 63 52 1023 0x1p-1022d 0x1.fffffffffffffp1023d 0x1.8p52d doublebits(0x7ffull<<52) doublebits(0xfffull<<51)
