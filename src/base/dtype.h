/** Facts about dtypes, and the rules that combine them. */
#pragma once

#include "base/compiler.h"

#include <wick/types.h>

enum { WK_DTYPE_END = WK_COMPLEX128 + 1, WK_MAX_ITEM_SIZE = 16 };

/** In the order of promotion: a result is never of a lower category than an operand. */
typedef enum { WK_BOOLEAN, WK_INTEGRAL, WK_FLOATING, WK_COMPLEX } wk_category;

typedef struct {
    const char *name;
    uint8_t size;
    uint8_t category;
    bool is_signed;
} wk_dtype_facts;

extern const wk_dtype_facts wk_dtypes[WK_DTYPE_END];

WK_INLINE bool wk_is_dtype(int64_t dtype) { return dtype > WK_NO_DTYPE && dtype < WK_DTYPE_END; }
WK_INLINE int64_t wk_item_size(wk_dtype dtype) { return wk_dtypes[dtype].size; }
WK_INLINE wk_category wk_category_of(wk_dtype dtype) { return wk_dtypes[dtype].category; }
WK_INLINE bool wk_is_half(wk_dtype dtype) { return dtype == WK_FLOAT16 || dtype == WK_BFLOAT16; }

/** The dtype that arithmetic on it is done in. */
WK_INLINE wk_dtype wk_compute_dtype(wk_dtype dtype) {
    return wk_is_half(dtype) ? WK_FLOAT32 : dtype;
}

/** The dtype of a complex number's parts; any other dtype itself. */
WK_INLINE wk_dtype wk_part_dtype(wk_dtype dtype) {
    return dtype == WK_COMPLEX64 ? WK_FLOAT32 : dtype == WK_COMPLEX128 ? WK_FLOAT64 : dtype;
}

/** The narrowest complex dtype whose parts hold a floating-point or complex one. */
WK_INLINE wk_dtype wk_complex_dtype(wk_dtype dtype) {
    return wk_part_dtype(dtype) == WK_FLOAT64 ? WK_COMPLEX128 : WK_COMPLEX64;
}
