/** Elements on their way between a tensor and a list. */
#pragma once

#include "common.h"

/** The elements of one number kind, in the widest dtype that Python's numbers convert to. */
typedef struct {
    wk_kind kind;
    char *next;
} elements;

static const wk_dtype dtype_of_kind[] = {
    [WK_KIND_BOOL] = WK_BOOL,     [WK_KIND_INT] = WK_INT64,          [WK_KIND_UINT] = WK_UINT64,
    [WK_KIND_FLOAT] = WK_FLOAT64, [WK_KIND_COMPLEX] = WK_COMPLEX128,
};

static inline size_t width_of(wk_kind kind) {
    return kind == WK_KIND_BOOL ? 1 : kind == WK_KIND_COMPLEX ? 16 : 8;
}

static inline wk_kind kind_of_dtype(wk_dtype dtype) {
    if (dtype == WK_BOOL) return WK_KIND_BOOL;
    if (dtype == WK_UINT64) return WK_KIND_UINT;
    if (wk_dtype_is_complex(dtype)) return WK_KIND_COMPLEX;
    return wk_dtype_is_float(dtype) ? WK_KIND_FLOAT : WK_KIND_INT;
}
