/** Random tensors, and a comparison of all their bits. */
#pragma once

#include "support.h"

#include <stdlib.h>
#include <string.h>

#define FOR_EACH_DTYPE(dtype) for (wk_dtype dtype = WK_BOOL; wk_dtype_name(dtype); (dtype)++)

/** A 1-d tensor of random bits. Every other float is of an ordinary size. */
static inline wk_tensor *random_tensor(wk_ctx *c, wk_dtype dtype, int64_t count, uint64_t *seed) {
    if (wk_dtype_is_complex(dtype)) {
        wk_dtype part = dtype == WK_COMPLEX64 ? WK_FLOAT32 : WK_FLOAT64;
        wk_tensor *parts = wk_view(c, random_tensor(c, part, 2 * count, seed), WK_LIST(2, count));
        return wk_view_as_complex(
            c, wk_clone(c, wk_t(c, parts), WK_MEMORY_FORMAT(WK_CONTIGUOUS_FORMAT)));
    }
    wk_tensor *x = wk_empty(c, WK_LIST(count), WK_DTYPE(dtype));
    uint8_t *bytes = wk_mutable_data(c, x);
    for (size_t i = 0; i < (size_t)count * wk_dtype_size(dtype); i++)
        bytes[i] = (uint8_t)(next_random(seed) & (dtype == WK_BOOL ? 1 : 0xff));
    if (!wk_dtype_is_float(dtype)) return x;

    wk_tensor *whole = random_tensor(c, WK_INT16, (count + 1) / 2, seed);
    wk_assign_(c, x, WK_INDEX(WK_EVERY(2)), wk_div(c, whole, wk_float(c, 9973)));
    return x;
}

static inline bool is_nan_at(wk_dtype dtype, const uint8_t *element) {
    uint64_t size = 0;
    memcpy(&size, element, wk_dtype_size(dtype));
    size &= UINT64_MAX >> (65 - 8 * wk_dtype_size(dtype));
    return size > (dtype == WK_FLOAT16    ? 0x7c00
                   : dtype == WK_BFLOAT16 ? 0x7f80
                   : dtype == WK_FLOAT32  ? 0x7f800000
                                          : UINT64_C(0x7ff0000000000000));
}

/** The first element, in row-major order, at which two tensors of one dtype and count differ; -1
 *  if there is none. Any NaN matches any other. */
static inline int64_t first_difference(wk_ctx *c, wk_tensor *a, wk_tensor *b) {
    if (wk_dtype_is_complex(wk_dtype_of(a))) {
        int64_t part = first_difference(c, wk_view_as_real(c, wk_flatten(c, a)),
                                        wk_view_as_real(c, wk_flatten(c, b)));
        return part < 0 ? part : part / 2;
    }
    const uint8_t *left = wk_data(wk_contiguous(c, a)), *right = wk_data(wk_contiguous(c, b));
    assert_ok(c);
    wk_dtype dtype = wk_dtype_of(a);
    assert_int_equal(dtype, wk_dtype_of(b));
    assert_int_equal(wk_numel(a), wk_numel(b));

    int64_t count = wk_numel(a);
    size_t size = wk_dtype_size(dtype);
    if (!memcmp(left, right, (size_t)count * size)) return -1;
    for (int64_t i = 0; i < count; i++, left += size, right += size)
        if (memcmp(left, right, size) != 0 &&
            !(wk_dtype_is_float(dtype) && is_nan_at(dtype, left) && is_nan_at(dtype, right)))
            return i;
    return -1;
}

#define assert_same(c, a, b) assert_int_equal(first_difference((c), (a), (b)), -1)

/** 0, 1, 2 and so on, in float32. */
#define counting(c, ...) make_counting((c), WK_LIST(__VA_ARGS__))
static inline wk_tensor *make_counting(wk_ctx *c, const int64_t *sizes, size_t ndim) {
    wk_tensor *x = wk_empty(c, sizes, ndim, WK_DTYPE(WK_FLOAT32));
    float *elements = wk_mutable_data(c, x);
    for (int64_t i = 0; elements && i < wk_numel(x); i++) elements[i] = (float)i;
    return x;
}

/** A deleter or a hook that counts its calls in an int. */
static inline void count_call(void *calls) { ++*(int *)calls; }
