/** The element type that a template is being compiled for. The build defines one WK_T_<DTYPE>.
 *
 *  stored     an element as it lies in memory
 *  T          an element as kernels compute on it: float for the 16-bit floats
 *  WK_T_BITS  the width of T
 *
 *  For a complex dtype they describe one part. The classes WK_T_INT, WK_T_SIGNED (a signed
 *  integer), WK_T_FLOAT, WK_T_HALF, WK_T_COMPLEX and WK_T_INEXACT (float or complex) are for #if.
 */
#pragma once

#include <stdint.h>

#if WK_T_FLOAT16 || WK_T_BFLOAT16
typedef float T;
#define WK_T_BITS 32
#elif WK_T_FLOAT32 || WK_T_COMPLEX64
typedef float T;
#define WK_T_BITS 32
#elif WK_T_FLOAT64 || WK_T_COMPLEX128
typedef double T;
#define WK_T_BITS 64
#elif WK_T_INT8
typedef int8_t T;
#define WK_T_BITS 8
#elif WK_T_INT16
typedef int16_t T;
#define WK_T_BITS 16
#elif WK_T_INT32
typedef int32_t T;
#define WK_T_BITS 32
#elif WK_T_INT64
typedef int64_t T;
#define WK_T_BITS 64
#elif WK_T_UINT8 || WK_T_BOOL
typedef uint8_t T;
#define WK_T_BITS 8
#elif WK_T_UINT16
typedef uint16_t T;
#define WK_T_BITS 16
#elif WK_T_UINT32
typedef uint32_t T;
#define WK_T_BITS 32
#elif WK_T_UINT64
typedef uint64_t T;
#define WK_T_BITS 64
#else
#error "a template needs one WK_T_<DTYPE> macro; see cmake/kernels.cmake"
#endif

#if WK_T_FLOAT16 || WK_T_BFLOAT16
#define WK_T_HALF 1
typedef uint16_t stored;
#else
typedef T stored;
#endif

#if WK_T_HALF || WK_T_FLOAT32 || WK_T_FLOAT64
#define WK_T_FLOAT 1
#elif WK_T_COMPLEX64 || WK_T_COMPLEX128
#define WK_T_COMPLEX 1
#elif !WK_T_BOOL
#define WK_T_INT 1
#endif

#if WK_T_FLOAT || WK_T_COMPLEX
#define WK_T_INEXACT 1
#endif

#if WK_T_INT8 || WK_T_INT16 || WK_T_INT32 || WK_T_INT64
#define WK_T_SIGNED 1
#endif

#if WK_T_BITS == 8
typedef int8_t signed_T;
typedef uint8_t unsigned_T;
#elif WK_T_BITS == 16
typedef int16_t signed_T;
typedef uint16_t unsigned_T;
#elif WK_T_BITS == 32
typedef int32_t signed_T;
typedef uint32_t unsigned_T;
#else
typedef int64_t signed_T;
typedef uint64_t unsigned_T;
#endif
