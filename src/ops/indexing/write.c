/** Writing through a lookup: the checks, and the ways of combining that take several steps. */
#include "iter/overlap.h"
#include "ops/indexing/lookup.h"
#include "ops/reductions/reduce.h"

#include <wick/ops.h>

bool wk_check_same_dtype(wk_ctx *c, const wk_tensor *self, const wk_tensor *values,
                         const char *name) {
    if (values->dtype == self->dtype) return true;
    return wk_fail(c, WK_EDTYPE, "%s must be of the tensor's dtype, %s, not %s", name,
                   wk_dtype_name(self->dtype), wk_dtype_name(values->dtype));
}

wk_tensor *wk_as_element_of(wk_ctx *c, const wk_tensor *self, wk_tensor *value) {
    wk_tensor *element =
        value ? wk_tensor_new(c, wk_backend_of(self), self->dtype, 0, NULL, NULL) : NULL;
    return element ? wk_op_fill_(c, element, value) : NULL;
}

static bool combine(wk_ctx *c, const wk_lookup *lookup, wk_tensor *values, wk_writing how) {
    if (how.excludes_self) {
        // A sum starts from 0 and a product from 1. A min or max can start from any of the values.
        bool is_arithmetic = how.combiner == WK_ADD || how.combiner == WK_MULTIPLY;
        wk_tensor *start = is_arithmetic
                               ? wk_as_element_of(c, values, wk_int(c, how.combiner == WK_MULTIPLY))
                               : values;
        if (!start || !wk_lookup_scatter(c, lookup, start, WK_REPLACE)) return false;
    }
    return wk_lookup_scatter(c, lookup, values, how.combiner);
}

/** Makes the same lookup on new, unfilled memory of another dtype. */
static bool lookup_in_new_memory(wk_ctx *c, const wk_lookup *lookup, wk_dtype dtype,
                                 wk_lookup *copy) {
    const wk_tensor *whole = lookup->whole, *table = lookup->table;
    int64_t extent = wk_extent(whole->ndim, whole->sizes, whole->strides);
    *copy = *lookup;
    copy->whole = wk_tensor_new(c, wk_backend_of(whole), dtype, 1, &extent, NULL);
    copy->table = copy->whole ? wk_tensor_alias(c, copy->whole) : NULL;
    if (!copy->table) return false;
    wk_shape whole_shape = wk_shape_of(whole), table_shape = wk_shape_of(table);
    wk_tensor_set_shape(copy->whole, &whole_shape, whole->strides);
    wk_tensor_set_shape(copy->table, &table_shape, table->strides);
    return true;
}

static bool divide_by_counts(wk_ctx *c, const wk_lookup *sums, bool excludes_self) {
    bool is_integral = wk_category_of(sums->whole->dtype) == WK_INTEGRAL;
    wk_lookup counts;
    if (!lookup_in_new_memory(c, sums, is_integral ? sums->whole->dtype : WK_INT64, &counts))
        return false;
    wk_tensor *one = wk_as_element_of(c, counts.whole, wk_int(c, 1));
    return wk_fill_(c, counts.whole, one) &&
           combine(c, &counts, one, (wk_writing){WK_ADD, .excludes_self = excludes_self}) &&
           wk_div_(c, sums->whole, counts.whole, WK_ROUNDING_MODE(is_integral ? "floor" : NULL));
}

/** The dtype to combine in: wide enough to round only once, and to hold the sum for a mean. */
static wk_dtype working_dtype(wk_dtype dtype, wk_writing how) {
    if (how.averages && wk_category_of(dtype) == WK_INTEGRAL)
        return wk_dtype_is_signed(dtype) ? WK_INT64 : WK_UINT64;
    return how.combiner == WK_REPLACE ? dtype : wk_compute_dtype(dtype);
}

/** Combines in a copy of the whole tensor, which is copied back only if every step succeeds. */
static bool combine_in_copy(wk_ctx *c, const wk_lookup *lookup, wk_tensor *values, wk_writing how) {
    wk_dtype dtype = working_dtype(lookup->whole->dtype, how);
    wk_lookup copy;
    wk_tensor *terms = wk_to_dtype(c, wk_unbroadcast(c, values), dtype);
    return terms && lookup_in_new_memory(c, lookup, dtype, &copy) &&
           wk_run_copy(c, copy.whole, lookup->whole) && combine(c, &copy, terms, how) &&
           (!how.averages || divide_by_counts(c, &copy, how.excludes_self)) &&
           wk_run_copy(c, lookup->whole, copy.whole);
}

/** The table's shape, with size 1 in each dimension along which the index is constant. The elements
 *  that share an index are called a row. */
static wk_shape shape_of_rows(const wk_lookup *lookup) {
    const wk_tensor *table = lookup->table, *index = lookup->index;
    wk_shape rows = wk_shape_of(table);
    for (int d = 0, own = index->ndim - rows.ndim; d < rows.ndim; d++, own++)
        if (table->strides[d] && (own < 0 || index->sizes[own] == 1)) rows.sizes[d] = 1;
    return rows;
}

/** For each row, the number of the last row that has the same destination. */
static wk_tensor *last_of_same_place(wk_ctx *c, const wk_lookup *lookup, const wk_shape *rows) {
    const wk_tensor *table = lookup->table;
    wk_tensor *places = wk_wrap_positions(c, lookup->index, &lookup->axis), *order;
    places = wk_mul(c, places, wk_int(c, lookup->axis.stride));
    for (int d = 0; d < rows->ndim; d++) {
        if (rows->sizes[d] == 1 || !table->strides[d]) continue;
        wk_tensor *steps =
            wk_arange(c, wk_int(c, 0), wk_int(c, rows->sizes[d]), WK_DEVICE(wk_device_of(table)));
        while (steps && steps->ndim < rows->ndim - d) wk_insert_dim(steps, steps->ndim, 1, 1);
        places = wk_add(c, places, steps, WK_ALPHA(table->strides[d]));
    }
    places = wk_contiguous(c, wk_expand(c, places, rows->sizes, (size_t)rows->ndim));
    wk_tensor *sorted = wk_sort(c, wk_flatten(c, places), &order, WK_STABLE);
    wk_tensor *ends = wk_searchsorted(c, sorted, places, WK_RIGHT);
    return wk_take(c, order, wk_sub_(c, ends, wk_int(c, 1)));
}

/** combine_in_copy for a few rows of a large tensor. The destinations are gathered, one copy for
 *  each row. All values for one destination are combined in its last copy, which wins when the
 *  copies are scattered back in order. */
static bool combine_touched_rows(wk_ctx *c, const wk_lookup *lookup, const wk_shape *rows,
                                 wk_tensor *values, wk_writing how) {
    const wk_tensor *table = lookup->table;
    int64_t strides[WK_MAX_DIMS], row_size = 1, row_count = 1;
    for (int d = rows->ndim - 1; d >= 0; d--) {
        strides[d] = row_size;
        row_size *= table->sizes[d] / rows->sizes[d];
    }
    for (int d = rows->ndim - 1; d >= 0; d--) {
        if (rows->sizes[d] > 1) strides[d] = row_size * row_count;
        row_count *= rows->sizes[d];
    }
    wk_lookup apart = {.index = last_of_same_place(c, lookup, rows),
                       .axis = {row_count, row_size, false, WK_ALL_ELEMENTS, WK_EINDEX}};
    apart.whole = apart.index ? wk_lookup_read(c, lookup, strides, NULL) : NULL;
    apart.table = apart.whole ? wk_tensor_alias(c, apart.whole) : NULL;
    if (!apart.table) return false;
    for (int d = 0; d < rows->ndim; d++)
        if (rows->sizes[d] > 1) apart.table->strides[d] = 0;
    return combine_in_copy(c, &apart, values, how) &&
           wk_lookup_scatter(c, lookup, apart.whole, WK_REPLACE);
}

static bool write_elements(wk_ctx *c, const wk_lookup *lookup, wk_tensor *values, wk_writing how) {
    // Estimated costs. The unit is copying one element of the whole tensor out and back.
    const double to_move = 2, to_sort_a_row = 64, to_check = 0.25, to_start = 4096;
    const wk_tensor *whole = lookup->whole;
    double to_copy = (double)wk_extent(whole->ndim, whole->sizes, whole->strides);
    if (how.averages || working_dtype(whole->dtype, how) != whole->dtype) {
        wk_shape rows = shape_of_rows(lookup);
        double apart = to_start + to_move * (double)wk_tensor_numel(lookup->table) +
                       to_sort_a_row * (double)wk_product(rows.sizes, rows.ndim);
        return apart < to_copy ? combine_touched_rows(c, lookup, &rows, values, how)
                               : combine_in_copy(c, lookup, values, how);
    }

    // A bad index must not leave the caller's tensor half written.
    if (!how.in_place) return combine(c, lookup, values, how);
    if (to_start + to_copy < to_check * (double)wk_tensor_numel(lookup->index))
        return combine_in_copy(c, lookup, values, how);
    return wk_check_positions(c, lookup->index, &lookup->axis, NULL) &&
           combine(c, lookup, values, how);
}

static bool check_combiner(wk_ctx *c, wk_dtype dtype, wk_writing how) {
    bool compares = how.combiner == WK_KEEP_LEAST || how.combiner == WK_KEEP_GREATEST;
    if (compares && !wk_check_ordered(c, dtype)) return false;
    if (how.averages && dtype == WK_BOOL) return wk_fail(c, WK_EUNSUPPORTED, "bool has no mean");
    return true;
}

static wk_tensor *without_overlap(wk_ctx *c, const wk_tensor *output, wk_tensor *input) {
    return wk_storage_overlaps(output, input) ? wk_snapshot(c, input) : input;
}

/** Every check of a write's arguments but that of the indices. Passes NULL values on. */
static bool check_write(wk_ctx *c, const wk_lookup *lookup, const wk_tensor *values,
                        wk_writing how) {
    wk_shape shape;
    return values && wk_shape_from(c, &shape, lookup->table->sizes, (size_t)lookup->table->ndim) &&
           check_combiner(c, lookup->whole->dtype, how);
}

bool wk_lookup_write(wk_ctx *c, const wk_lookup *lookup, wk_tensor *values, wk_writing how) {
    wk_lookup own = *lookup;
    const wk_tensor *whole = own.whole;
    if (!check_write(c, lookup, values, how)) return false;
    if (how.in_place) {
        if (!wk_check_output(c, whole)) return false;
        values = without_overlap(c, whole, values);
        own.index = values ? without_overlap(c, whole, own.index) : NULL;
        if (!own.index) return false;
    }
    if (!wk_tensor_numel(own.table)) return wk_check_positions(c, own.index, &own.axis, NULL);
    if (!write_elements(c, &own, values, how)) return false;
    wk_storage_note_write(c, whole->storage);
    return true;
}

/** Makes the same lookup on `copy`, which has the shape of the whole but its own strides. */
static bool move_lookup(wk_ctx *c, wk_lookup *lookup, wk_tensor *copy) {
    const wk_tensor *before = lookup->table;
    wk_tensor *table = wk_tensor_alias(c, copy);
    if (!table) return false;
    if (copy->ndim) lookup->axis.stride = copy->strides[lookup->axis.dim];
    table->ndim = before->ndim;
    for (int d = 0; d < table->ndim; d++) {
        table->sizes[d] = before->sizes[d];
        if (d == lookup->axis.dim || d >= copy->ndim) table->strides[d] = 0;
    }
    lookup->whole = copy;
    lookup->table = table;
    return true;
}

wk_tensor *wk_lookup_update(wk_ctx *c, const wk_lookup *lookup, wk_tensor *self, wk_tensor *values,
                            wk_writing how) {
    if (how.in_place) return wk_lookup_write(c, lookup, values, how) ? self : NULL;
    if (!check_write(c, lookup, values, how)) return NULL;
    // The scatter itself would find a bad index only after `dest` had been overwritten.
    if (how.dest && !wk_check_positions(c, lookup->index, &lookup->axis, NULL)) return NULL;

    wk_lookup moved = *lookup;
    const wk_shape shape = wk_shape_of(lookup->whole);
    wk_tensor *result = wk_new_result(c, how.dest, wk_backend_of(self), self->dtype, &shape, NULL);
    if (!result || !wk_run_copy(c, result, lookup->whole) || !move_lookup(c, &moved, result))
        return NULL;
    return wk_lookup_write(c, &moved, values, how) ? result : NULL;
}
