/** A lookup is a view, one axis of it, and an index along that axis. Every indexing operator
 *  describes its elements as a lookup, and then reads or writes them. */
#pragma once

#include "ops/ops.h"
#include "tensor/primitives/indexing.h"

/** The three tensors are views that nothing else holds, so no other thread can reshape them. */
typedef struct {
    wk_tensor *whole; // what is indexed
    wk_tensor *table; // of the lookup's shape: the elements of `whole` that an index of 0 means
    wk_tensor *index; // int64; it broadcasts to the table
    wk_axis axis;
} wk_lookup;

/** Starts a lookup whose table is all of `self`, with at least one dimension. The index becomes
 *  int64, and its broadcast dimensions get size 1. */
bool wk_lookup_init(wk_ctx *c, wk_lookup *lookup, wk_tensor *self, wk_tensor *index);

/** Makes a dimension of the table the axis, with `count` indices along it. */
void wk_lookup_set_axis(wk_lookup *lookup, int dim, int64_t count, bool wraps, wk_code refusal);

/** An index converted to int64 for a lookup; NULL and an error if its dtype cannot index. */
wk_tensor *wk_as_positions(wk_ctx *c, wk_tensor *index);

/** Fails at an index outside the axis. `any_negative` may be NULL. */
bool wk_check_positions(wk_ctx *c, wk_tensor *index, const wk_axis *axis, bool *any_negative);

/** The same, returning the indices counted from the start. Passes NULL on. */
wk_tensor *wk_wrap_positions(wk_ctx *c, wk_tensor *index, const wk_axis *axis);

/** The elements, as a result (see wk_new_result) with those strides, or row-major for NULL. */
wk_tensor *wk_lookup_read(wk_ctx *c, const wk_lookup *lookup, const int64_t *strides,
                          wk_tensor *dest);

/** Runs the back end's scatter with no other step. The values must be of the table's dtype,
 *  broadcast to it, and not overlap it. */
bool wk_lookup_scatter(wk_ctx *c, const wk_lookup *lookup, wk_tensor *values, wk_combiner combiner);

typedef struct {
    wk_combiner combiner;
    bool in_place;      // the tensor is the caller's, so a failure must leave it as it was
    bool excludes_self; // an element's former value is not combined with the new ones
    bool averages;      // each sum is divided by its number of terms
    wk_tensor *dest;    // for wk_new_result in wk_lookup_update, or NULL
} wk_writing;

/** Writes values that broadcast to the table. They are of its dtype, or if they are combined, of
 *  its compute dtype. Passes NULL values on. */
bool wk_lookup_write(wk_ctx *c, const wk_lookup *lookup, wk_tensor *values, wk_writing how);

/** wk_lookup_write to `self` if in place, and otherwise to a row-major copy of it. Returns the
 *  tensor that was written. Each dimension of the table must stand for the same one of `self`. */
wk_tensor *wk_lookup_update(wk_ctx *c, const wk_lookup *lookup, wk_tensor *self, wk_tensor *values,
                            wk_writing how);

/** What an operator writes to: `self` itself, or a copy in that format. */
WK_INLINE wk_tensor *wk_target_for(wk_ctx *c, wk_tensor *self, wk_writing how,
                                   wk_memory_format format) {
    return how.in_place ? self : wk_op_clone(c, self, format);
}

/** Fails unless the values to write, which the signature calls `name`, are of self's dtype. */
bool wk_check_same_dtype(wk_ctx *c, const wk_tensor *self, const wk_tensor *values,
                         const char *name);

/** A number or a 0-d tensor as a 0-d tensor of self's dtype, if it fits. Passes NULL on. */
wk_tensor *wk_as_element_of(wk_ctx *c, const wk_tensor *self, wk_tensor *value);

/** The coordinates of the elements that are not zero: int64, with a row for each dimension. */
wk_tensor *wk_coordinates_of(wk_ctx *c, wk_tensor *self);
