/** What operators call to reduce along dimensions. */
#pragma once

#include "ops/ops.h"
#include "tensor/primitives/reduction.h"

typedef struct {
    uint32_t dims; // a bit for each that is reduced
    bool keepdim;
    int64_t count; // of the elements that make one result
} wk_reduced;

/** Checks the dimensions that a caller named. NULL or an empty list means all. */
bool wk_parse_reduced_dims(wk_ctx *c, const wk_tensor *self, const wk_ints *dim, bool keepdim,
                           wk_reduced *over);

WK_INLINE void wk_reduced_shape(const wk_tensor *self, wk_reduced over, wk_shape *shape) {
    shape->ndim = 0;
    for (int d = 0; d < self->ndim; d++)
        if (!(over.dims >> d & 1) || over.keepdim)
            shape->sizes[shape->ndim++] = over.dims >> d & 1 ? 1 : self->sizes[d];
}

typedef struct {
    wk_reduce_kind kind;
    wk_dtype dtypes[2];  // of the results; WK_NO_DTYPE for one that is not wanted
    double correction;   // a mean or a variance divides by the count less this
    wk_tensor *dests[2]; // for wk_new_result; either may be NULL
} wk_reduce_request;

/** Returns the first result that is wanted, and the second by a pointer that may be NULL. The
 * minimum or maximum of no elements is an error. Complex sums and means reduce each part
 * separately. */
wk_tensor *wk_reduce(wk_ctx *c, const wk_tensor *self, wk_reduced over, wk_reduce_request request,
                     wk_tensor **second);

/** The same for one result, with and without a `dest`. Both pass a NULL tensor on. */
WK_INLINE wk_tensor *wk_reduce_into(wk_ctx *c, const wk_tensor *self, wk_reduced over,
                                    wk_reduce_kind kind, wk_dtype dtype, wk_tensor *dest) {
    return self ? wk_reduce(c, self, over, (wk_reduce_request){kind, {dtype}, 0, {dest}}, NULL)
                : NULL;
}

WK_INLINE wk_tensor *wk_reduce_to(wk_ctx *c, const wk_tensor *self, wk_reduced over,
                                  wk_reduce_kind kind, wk_dtype dtype) {
    return wk_reduce_into(c, self, over, kind, dtype, NULL);
}

/** The dtype of a sum or a product: the given one, or else int64 for integers and bool. */
WK_INLINE wk_dtype wk_sum_dtype(const wk_tensor *self, wk_dtype given) {
    return given ? given : wk_category_of(self->dtype) <= WK_INTEGRAL ? WK_INT64 : self->dtype;
}

/** A bool tensor that is true where an element is not zero. Broadcast dimensions stay broadcast. */
wk_tensor *wk_nonzero_mask(wk_ctx *c, wk_tensor *self);

/** Fails unless the dtype is a floating-point or complex one. */
bool wk_check_inexact(wk_ctx *c, wk_dtype dtype);

/** Fails for a complex dtype, whose numbers have no order. */
bool wk_check_ordered(wk_ctx *c, wk_dtype dtype);
