// run: taken() == 127
#define TWO 2
#define IS_SET defined(TWO)
export uniform int taken() {
    return 0
#if TWO * 3 + 1 == 7 && !defined UNSET && UNSET == 0 && IS_SET
    + 1
#endif
#if -1 < 0u || 0 && 1 / 0
    it's skipped, with @ and an open "quote
#  if 1
#    error not read
#  else
#    unknown directive
#  endif
#elif (1 ? 0x10 : 1 / 0) >> 2 == 4 && 'a' == 97 && -7 / 2 == -3
    + 2
#else
    + 1000
#endif
#undef TWO
#ifndef TWO
    + 4
#elif 1 / 0
#endif
#if __has_include(<short_vec.isph>) && !__has_include("absent.h")
    + 8
#endif
#if defined(ISPC) && ISPC_POINTER_SIZE == 64 && INT64_MAX > UINT32_MAX
    + 16
#endif
#include "guarded.isph"
#include "./guarded.isph"
#define HEADER "once.isph"
#include HEADER
#include "../preprocess/once.isph"
    ;
}
