#include "base/dtype.h"

#include <float.h>
#include <string.h>

const wk_dtype_facts wk_dtypes[WK_DTYPE_END] = {
    [WK_BOOL] = {"bool", 1, WK_BOOLEAN, false},
    [WK_UINT8] = {"uint8", 1, WK_INTEGRAL, false},
    [WK_UINT16] = {"uint16", 2, WK_INTEGRAL, false},
    [WK_UINT32] = {"uint32", 4, WK_INTEGRAL, false},
    [WK_UINT64] = {"uint64", 8, WK_INTEGRAL, false},
    [WK_INT8] = {"int8", 1, WK_INTEGRAL, true},
    [WK_INT16] = {"int16", 2, WK_INTEGRAL, true},
    [WK_INT32] = {"int32", 4, WK_INTEGRAL, true},
    [WK_INT64] = {"int64", 8, WK_INTEGRAL, true},
    [WK_FLOAT16] = {"float16", 2, WK_FLOATING, true},
    [WK_BFLOAT16] = {"bfloat16", 2, WK_FLOATING, true},
    [WK_FLOAT32] = {"float32", 4, WK_FLOATING, true},
    [WK_FLOAT64] = {"float64", 8, WK_FLOATING, true},
    [WK_COMPLEX64] = {"complex64", 8, WK_COMPLEX, true},
    [WK_COMPLEX128] = {"complex128", 16, WK_COMPLEX, true},
};

static const wk_dtype_facts *facts_of(wk_dtype dtype) {
    return &wk_dtypes[wk_is_dtype(dtype) ? dtype : WK_NO_DTYPE];
}

const char *wk_dtype_name(wk_dtype dtype) { return facts_of(dtype)->name; }
size_t wk_dtype_size(wk_dtype dtype) { return facts_of(dtype)->size; }
bool wk_dtype_is_float(wk_dtype dtype) { return facts_of(dtype)->category == WK_FLOATING; }
bool wk_dtype_is_complex(wk_dtype dtype) { return facts_of(dtype)->category == WK_COMPLEX; }
bool wk_dtype_is_signed(wk_dtype dtype) { return facts_of(dtype)->is_signed; }

typedef struct {
    double greatest, smallest_normal, epsilon;
} float_limits;

static float_limits limits_of(wk_dtype dtype) {
    switch (wk_part_dtype(dtype)) {
    case WK_FLOAT16: return (float_limits){0x1.ffcp15, 0x1p-14, 0x1p-10};
    case WK_BFLOAT16: return (float_limits){0x1.fep127, FLT_MIN, 0x1p-7};
    case WK_FLOAT32: return (float_limits){FLT_MAX, FLT_MIN, FLT_EPSILON};
    case WK_FLOAT64: return (float_limits){DBL_MAX, DBL_MIN, DBL_EPSILON};
    default: return (float_limits){0, 0, 0};
    }
}

double wk_dtype_greatest(wk_dtype dtype) { return limits_of(dtype).greatest; }
double wk_dtype_smallest_normal(wk_dtype dtype) { return limits_of(dtype).smallest_normal; }
double wk_dtype_epsilon(wk_dtype dtype) { return limits_of(dtype).epsilon; }

bool wk_can_cast(wk_dtype from, wk_dtype to) {
    return wk_is_dtype(from) && wk_is_dtype(to) && wk_category_of(from) <= wk_category_of(to);
}

wk_dtype wk_dtype_find(const char *name) {
    for (wk_dtype dtype = WK_BOOL; name && dtype < WK_DTYPE_END; dtype++)
        if (!strcmp(name, wk_dtypes[dtype].name)) return dtype;
    return WK_NO_DTYPE;
}

static wk_dtype promote_integers(wk_dtype wide, wk_dtype narrow) {
    if (wk_dtypes[wide].is_signed == wk_dtypes[narrow].is_signed) return wide;
    if (wk_dtypes[wide].is_signed && wk_item_size(wide) > wk_item_size(narrow)) return wide;
    switch (wk_item_size(wide)) { // the signed type with room for the unsigned one
    case 1: return WK_INT16;
    case 2: return WK_INT32;
    case 4: return WK_INT64;
    default: return WK_NO_DTYPE;
    }
}

wk_dtype wk_promote_types(wk_dtype a, wk_dtype b) {
    if (!wk_is_dtype(a) || !wk_is_dtype(b)) return WK_NO_DTYPE;
    if (a == b) return a;
    if (wk_category_of(a) != wk_category_of(b)) {
        wk_dtype high = wk_category_of(a) > wk_category_of(b) ? a : b, low = high == a ? b : a;
        return high == WK_COMPLEX64 && low == WK_FLOAT64 ? WK_COMPLEX128 : high;
    }
    wk_dtype wide = wk_item_size(a) >= wk_item_size(b) ? a : b, narrow = wide == a ? b : a;
    if (wk_category_of(a) == WK_INTEGRAL) return promote_integers(wide, narrow);
    return wk_is_half(wide) ? WK_FLOAT32 : wide; // float16 with bfloat16
}
