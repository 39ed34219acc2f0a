/** Single numbers: a wk_arg of kind BOOL, INT, UINT, FLOAT or COMPLEX. */
#pragma once

#include "base/context.h"
#include "base/dtype.h"

#include <wick/args.h>

typedef wk_arg wk_number;

/** The dtype that holds it exactly: bool, int64, uint64, float64 or complex128. */
wk_dtype wk_number_dtype(const wk_number *number);

/** The dtype that such numbers get in a tensor: bool, int64, or a default float or complex one. */
wk_dtype wk_number_default_dtype(const wk_ctx *c, wk_category category);

WK_INLINE wk_category wk_number_category(const wk_number *number) {
    return wk_category_of(wk_number_dtype(number));
}

/** Its value, or its real part. */
double wk_number_real(const wk_number *number);

/** The element of that dtype at an address in host memory. */
wk_number wk_number_load(wk_dtype dtype, const void *element);

/** For an integer and an integer dtype: -1 if it is below the dtype's range, 1 if above, else 0. */
int wk_side_of_range(const wk_number *integer, wk_dtype dtype);

/** Fails if converting it would overflow or lose an imaginary part. As in PyTorch, a negative
 *  integer may wrap into an unsigned dtype, and a fraction is dropped. */
bool wk_check_number_fits(wk_ctx *c, const wk_number *number, wk_dtype dtype);

wk_text wk_number_text(const wk_number *number);
