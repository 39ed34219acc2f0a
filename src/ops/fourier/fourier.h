/** What the Fourier transforms' functions share. */
#pragma once

#include "ops/generated/internal.h"
#include "ops/ops.h"
#include "tensor/primitives/fourier.h"
#include "tensor/shape.h"

#include <wick/ops.h>

/** ATen's numbers for the normalizations. */
enum { WK_UNSCALED, WK_BY_ROOT_N, WK_BY_N };

/** float64 for float64 and complex128, and float32 for the rest. Integers take the default's. */
WK_INLINE wk_dtype wk_fourier_dtype(const wk_ctx *c, wk_dtype dtype) {
    return wk_part_dtype(
        wk_complex_dtype(wk_category_of(dtype) < WK_FLOATING ? c->default_dtype : dtype));
}

/** The transform along one dimension of a tensor that has elements, on a back end that lacks the
 *  primitive. `n` is the length of the whole line. */
wk_tensor *wk_transform_by_products(wk_ctx *c, wk_tensor *self, int64_t dim, wk_fourier_kind kind,
                                    int64_t n, bool is_inverse);
