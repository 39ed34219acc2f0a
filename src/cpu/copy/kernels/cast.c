/** Direct conversions from the template's dtype, as plain loops that the compiler vectorises.
 *
 *  A float becomes an integer by truncation, and wraps into a dtype narrower than 32 bits or an
 *  unsigned one. NaN and values past the range of int32 (of int64, for wider dtypes) act as that
 *  type's lowest value. That is what x86 gives PyTorch, and here it holds on every processor. */
#include "base/half.h"
#include "cpu/pointwise/kernels/loops.h"
#include "simd/bfloat16.h"

#if WK_T_FLOAT
WK_INLINE T value_of(T x) { return x; }

WK_INLINE int32_t to_int32(T x) { return (int32_t)(x > -0x1p31f && x < 0x1p31f ? x : -0x1p31f); }
WK_INLINE int64_t to_int64(T x) { return (int64_t)(x > -0x1p63f && x < 0x1p63f ? x : -0x1p63f); }

WK_INLINE uint64_t to_uint64(T x) {
    return (uint64_t)to_int64(x >= 0x1p63f && x < 0x1p64f ? x - 0x1p64f : x);
}
#else
#if WK_T_BOOL
WK_INLINE T value_of(T x) { return x != 0; }
#else
WK_INLINE T value_of(T x) { return x; }
#endif

WK_INLINE int32_t to_int32(T x) { return (int32_t)value_of(x); }
WK_INLINE int64_t to_int64(T x) { return (int64_t)value_of(x); }
WK_INLINE uint64_t to_uint64(T x) { return (uint64_t)value_of(x); }
#endif

#if WK_T_INT && WK_T_BITS == 64
WK_INLINE float to_odd_float(T x) {
    // Beyond 2^53 a double would round, so the low bits are first gathered into one.
    T sticky = (x & ~(T)0xfff) | (x & 0xfff ? 0x800 : 0);
    return wk_double_to_odd_float((double)(fabs((double)x) < 0x1p53 ? x : sticky));
}
#elif WK_T_BITS > 16
WK_INLINE float to_odd_float(T x) { return wk_double_to_odd_float((double)x); }
#else
WK_INLINE float to_odd_float(T x) { return (float)value_of(x); }
#endif

#define DEFINE_CAST(name, Target, convert)                                   \
    static void name(void *target, const void *source, int64_t count) {      \
        for (int64_t i = 0; i < count; i++)                                  \
            ((Target *)target)[i] = (Target)convert(((const T *)source)[i]); \
    }

// Signed and unsigned targets of one width get the same bits, so they share a loop up to 16 bits.
DEFINE_CAST(cast_to_bool, bool, value_of)
DEFINE_CAST(cast_to_8_bits, uint8_t, to_int32)
DEFINE_CAST(cast_to_16_bits, uint16_t, to_int32)
DEFINE_CAST(cast_to_int32, int32_t, to_int32)
DEFINE_CAST(cast_to_uint32, uint32_t, to_int64)
DEFINE_CAST(cast_to_int64, int64_t, to_int64)
DEFINE_CAST(cast_to_uint64, uint64_t, to_uint64)
DEFINE_CAST(cast_to_float32, float, value_of)
DEFINE_CAST(cast_to_float64, double, value_of)
DEFINE_CAST(cast_to_odd_float, float, to_odd_float)

#if WK_T_FLOAT
static void real_to_complex(void *target, const void *source, int64_t count) {
    T *parts = target;
    for (int64_t i = 0; i < count; i++) {
        parts[2 * i] = ((const T *)source)[i];
        parts[2 * i + 1] = 0;
    }
}

static void complex_to_real(void *target, const void *source, int64_t count) {
    for (int64_t i = 0; i < count; i++) ((T *)target)[i] = ((const T *)source)[2 * i];
}

static void complex_to_bool(void *target, const void *source, int64_t count) {
    const T *parts = source;
    for (int64_t i = 0; i < count; i++)
        ((bool *)target)[i] = (parts[2 * i] != 0) | (parts[2 * i + 1] != 0);
}

static void complex_to_complex64(void *target, const void *source, int64_t count) {
    cast_to_float32(target, source, 2 * count);
}

static void complex_to_complex128(void *target, const void *source, int64_t count) {
    cast_to_float64(target, source, 2 * count);
}

static void register_complex(wk_cpu_kernels *kernels) {
    wk_dtype own = wk_complex_dtype(WK_T_DTYPE);
    kernels->casts[WK_T_DTYPE][own] = real_to_complex;
    kernels->casts[own][WK_T_DTYPE] = complex_to_real;
    kernels->casts[own][WK_BOOL] = complex_to_bool;
    kernels->casts[own][WK_COMPLEX64] = complex_to_complex64;
    kernels->casts[own][WK_COMPLEX128] = complex_to_complex128;
}
#endif

#if WK_T_FLOAT32
WK_INLINE void widen(vec (*load)(const uint16_t *), float (*convert)(uint16_t), float *target,
                     const uint16_t *source, int64_t count) {
    int64_t i = 0;
#pragma GCC unroll 4 // or its speed would depend on where the loop lies in a cache line
    for (; i + LANES <= count; i += LANES) vstore(target + i, load(source + i));
    for (; i < count; i++) target[i] = convert(source[i]);
}

WK_INLINE void narrow(void (*store)(uint16_t *, vec), uint16_t (*convert)(float), uint16_t *target,
                      const float *source, int64_t count) {
    int64_t i = 0;
#pragma GCC unroll 4
    for (; i + LANES <= count; i += LANES) store(target + i, vload(source + i));
    for (; i < count; i++) target[i] = convert(source[i]);
}

static void from_float16(void *target, const void *source, int64_t count) {
    widen(vload_float16, wk_float16_to_float, target, source, count);
}

static void from_bfloat16(void *target, const void *source, int64_t count) {
    widen(vload_bfloat16, wk_bfloat16_to_float, target, source, count);
}

static void to_float16(void *target, const void *source, int64_t count) {
    narrow(vstore_float16, wk_float_to_float16, target, source, count);
}

static void to_bfloat16(void *target, const void *source, int64_t count) {
    uint16_t *halves = target;
    const float *singles = source;
    for (; count >= 2 * LANES; count -= 2 * LANES, halves += 2 * LANES, singles += 2 * LANES)
        vstore_two_bfloat16(halves, vload(singles), vload(singles + LANES));
    narrow(vstore_bfloat16, wk_float_to_bfloat16, halves, singles, count);
}

static void register_halves(wk_cpu_kernels *kernels) {
    kernels->casts[WK_FLOAT16][WK_FLOAT32] = from_float16;
    kernels->casts[WK_BFLOAT16][WK_FLOAT32] = from_bfloat16;
    kernels->casts[WK_FLOAT32][WK_FLOAT16] = to_float16;
    kernels->casts[WK_FLOAT32][WK_BFLOAT16] = to_bfloat16;
}
#endif

void WK_REGISTER(wk_cpu_kernels *kernels) {
    wk_cast *casts = kernels->casts[WK_T_DTYPE];
    casts[WK_BOOL] = cast_to_bool;
    casts[WK_UINT8] = casts[WK_INT8] = cast_to_8_bits;
    casts[WK_UINT16] = casts[WK_INT16] = cast_to_16_bits;
    casts[WK_UINT32] = cast_to_uint32;
    casts[WK_INT32] = cast_to_int32;
    casts[WK_UINT64] = cast_to_uint64;
    casts[WK_INT64] = cast_to_int64;
    casts[WK_FLOAT32] = cast_to_float32;
    casts[WK_FLOAT64] = cast_to_float64;
    kernels->to_odd_float[WK_T_DTYPE] = cast_to_odd_float;
#if WK_T_FLOAT
    register_complex(kernels);
#endif
#if WK_T_FLOAT32
    register_halves(kernels);
#endif
}
